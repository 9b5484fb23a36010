#include "sandbox/supervisor/login_sync.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/json.hpp"
#include "sys/path.hpp"

#include <array>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <unistd.h>

namespace sandbox {
namespace {

using Json = nlohmann::json;
constexpr size_t max_login_size = 256U << 10, max_value_size = 16U << 10;
constexpr size_t max_settings_size = 64U << 20, max_settings_growth = 4U << 20;

// One name in a directory that is already open, or missing. No link is followed.
struct Place {
    int directory;
    std::string name;

    // Empty if it is missing.
    [[nodiscard]] std::string stamp() const {
        struct stat status{};
        if (directory < 0) return {};
        if (fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return sys::stamp_of(status);
        if (errno != ENOENT) sys::fail_errno("cannot examine it");
        return {};
    }

    [[nodiscard]] std::string read(size_t limit) const {
        return stamp().empty() ? "{}" : sys::read_regular(sys::open_exact(directory, name), limit, "it");
    }
};

// Empty if it is missing, unless MAKE.
sys::Fd directory_of(const std::string& path, bool make) {
    if (make) sys::make_directories(sys::parent(path), 0700);
    const bool missing = access(sys::parent(path).c_str(), F_OK) < 0 && errno == ENOENT;
    return missing ? sys::Fd() : sys::open_exact(sys::parent(path));
}

Json parse_object(const std::string& text, bool with_comments = false) {
    Json json = Json::parse(text, nullptr, false, with_comments);
    if (!json.is_object() || !sys::is_shallow(json)) sys::fail("it is not a plain JSON object");
    return json;
}

// The JSON is written anew, so that no escape or repeated key hides anything from the check.
std::string merged_login(Json login, const Json& changes, const sys::Strings& must_lack) {
    for (const auto& member : changes.items()) {
        if (login.contains(member.key()) && login[member.key()] == member.value()) continue;
        const std::string plain = member.key() + member.value().dump();
        for (const auto& word : must_lack)
            if (sys::includes(plain, word)) sys::fail("it holds ", word, ", which can run a command");
        login[member.key()] = member.value();
    }
    std::string text = login.dump() + "\n";
    if (text.size() > max_login_size) sys::fail("it is larger than the limit of ", max_login_size, " bytes");
    return text;
}

// An earlier FAILURE stays unless there is a new one.
void attempt(std::string& failure, const auto& work) {
    if (const std::string error = sys::error_of(work); !error.empty()) failure = error;
}

} // namespace

LoginSync::LoginSync(const std::vector<policy::SyncedFile>& files, int root)
    : delay_(files.empty() ? -1 : timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
    const itimerspec delay{{}, {0, 250'000'000}};
    (void)timerfd_settime(delay_.get(), 0, &delay, nullptr);
    for (const auto& rule : files) {
        File& file = files_.emplace_back(File{rule, {}, "", ""});
        attempt(file.failure, [&] {
            file.directory = sys::open_exact(root, sys::parent(rule.inside));
            const Place inside{file.directory.get(), sys::leaf(rule.inside)};
            if (!rule.keys.empty()) {
                file.inside = inside.stamp();
                file.seed = inside.read(max_settings_size);
                return;
            }

            reconcile(file);
        });
        if (!file.directory) files_.pop_back(); // the sandbox does not have that directory after all
    }
}

// Writes on another NFS client raise no event, so opening the copy also starts a comparison. If inotify has
// no watch to spare, the login is saved at the end.
void LoginSync::watch() {
    changes_ = sys::Fd(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    constexpr std::uint32_t written = IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE;
    for (const auto& file : files_) {
        if (!file.rule.keys.empty()) continue;
        inotify_add_watch(changes_.get(), sys::fd_path(file.directory.get()).c_str(), written | IN_OPEN);
        inotify_add_watch(changes_.get(), sys::parent(file.rule.host).c_str(), written);
    }
}

// If both have changed, the host wins: a stale copy's failed refresh must not undo a good one.
void LoginSync::reconcile(File& file) {
    const Place inside{file.directory.get(), sys::leaf(file.rule.inside)};
    const sys::Fd directory = directory_of(file.rule.host, false);
    const Place host{directory.get(), sys::leaf(file.rule.host)};
    if (const std::string stamp = host.stamp(); stamp != file.host) {
        if (stamp.empty())
            unlinkat(inside.directory, inside.name.c_str(), 0);
        else if (const std::string text = host.read(max_login_size); !text.empty())
            sys::replace_file(inside.directory, inside.name, text);
        file.host = stamp;
        file.inside = inside.stamp();
        file.unsaved.clear();
    } else if (const std::string now = inside.stamp(); now != file.inside) {
        // Read the host's file before noting the stamp. If this read hangs, finish_in_background must still
        // see the change.
        const std::string before = host.read(max_login_size);
        file.inside = now;
        if (now.empty()) return;
        if (!file.rule.back) sys::fail("the policy does not let the sandbox write it");
        file.unsaved = merged_login(parse_object(before.empty() ? "{}" : before),
                                    parse_object(inside.read(max_login_size)), file.rule.must_lack);
    }
    if (!file.unsaved.empty()) save(file);
}

void LoginSync::save(File& file) {
    const sys::Fd directory = directory_of(file.rule.host, true);
    const Place host{directory.get(), sys::leaf(file.rule.host)};
    sys::replace_file(host.directory, host.name, file.unsaved);
    file.host = host.stamp();
    file.unsaved.clear();
    file.failure.clear();
}

void LoginSync::copy_keys_out(const File& file) {
    const Place inside{file.directory.get(), sys::leaf(file.rule.inside)};
    if (inside.stamp() == file.inside) return;
    const Json seed = parse_object(file.seed, true);
    const Json last = parse_object(inside.read(file.seed.size() + max_settings_growth), true);
    std::vector<Json::json_pointer> changed;
    for (const auto& text : file.rule.keys)
        if (const Json::json_pointer key(text);
            last.contains(key) && (!seed.contains(key) || seed[key] != last[key]))
            changed.push_back(key);
    if (changed.empty()) return;
    const sys::Fd directory = directory_of(file.rule.host, true);
    const Place host{directory.get(), sys::leaf(file.rule.host)};
    Json merged = parse_object(host.read(max_settings_size));
    for (const auto& key : changed) {
        if (last[key].dump(2).size() > max_value_size) sys::fail(key.to_string(), " is too large");
        merged[key] = last[key];
    }
    sys::replace_file(host.directory, host.name, merged.dump(2) + "\n");
}

void LoginSync::start() noexcept {
    delay_.close();
    // Without a thread to spare, the login is saved at the end.
    sys::error_of([&] {
        stop_ = sys::make_pipe();
        thread_ = std::thread([this] {
            watch();
            update(true);
            while (sys::wait_readable({stop_.read.get(), changes_.get()}) == 1) update(false);
        });
    });
}

void LoginSync::stop() noexcept {
    if (!thread_.joinable()) return;
    [[maybe_unused]] const auto written = write(stop_.write.get(), "", 1);
    thread_.join();
}

void LoginSync::update(bool all) {
    alignas(inotify_event) std::array<char, 16384> events{};
    const ssize_t size = read(changes_.get(), events.data(), events.size());
    const std::string_view names(events.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
    for (auto& file : files_)
        if (file.rule.keys.empty() && (all || sys::includes(names, sys::leaf(file.rule.inside))))
            attempt(file.failure, [&] { reconcile(file); });
}

sys::Strings LoginSync::finish() {
    sys::Strings warnings;
    for (auto& file : files_) {
        attempt(file.failure, [&] { file.rule.keys.empty() ? reconcile(file) : copy_keys_out(file); });
        if (!file.failure.empty())
            warnings.push_back(
                sys::cat("the sandbox's login was not kept in ", file.rule.host, ": ", file.failure));
    }
    return warnings;
}

} // namespace sandbox
