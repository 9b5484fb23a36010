#include "sandbox/store/login_sync.hpp"

#include "sys/directory.hpp"
#include "sys/error.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/inotify.h>
#include <sys/timerfd.h>
#include <unistd.h>

namespace sandbox {
namespace {

using sys::Json;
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

    [[nodiscard]] std::optional<std::string> read(size_t limit) const {
        return directory < 0 ? std::nullopt : sys::read_in(directory, name, limit);
    }

    // Removes it if there is no TEXT.
    void write(const std::optional<std::string>& text) const {
        if (text)
            sys::replace_file(directory, name, *text);
        else
            unlinkat(directory, name.c_str(), 0);
    }

    // The same, unless a program changes it from EXPECTED meanwhile. Returns whether it is written. The old
    // file keeps a second name until the end, since that program may have it open.
    [[nodiscard]] bool replace(const std::optional<std::string>& expected,
                               const std::optional<std::string>& text) const {
        const Place fresh{directory, ".agent-sandbox-" + sys::random_token()};
        const Place old{directory, fresh.name + ".old"};
        const auto move = [&](const Place& from) {
            return renameat(directory, from.name.c_str(), directory, name.c_str()) == 0;
        };
        fresh.write(text);
        const bool has_old = linkat(directory, name.c_str(), directory, old.name.c_str(), 0) == 0;
        bool is_written = false;
        sys::error_of([&] {
            if (read(max_login_size) != expected ||
                !(text ? move(fresh) : unlinkat(directory, name.c_str(), 0) == 0))
                return;
            is_written = !has_old || old.read(max_login_size) == expected || !move(old);
        });
        for (const Place* place : {&fresh, &old}) place->write(std::nullopt);
        return is_written;
    }
};

// Empty if it is missing, unless MAKE.
sys::Fd directory_of(const std::string& path, bool make) {
    if (make) sys::make_directories(sys::parent(path), 0700);
    const bool missing = access(sys::parent(path).c_str(), F_OK) < 0 && errno == ENOENT;
    return missing ? sys::Fd() : sys::open_exact(sys::parent(path));
}

Json parse_object(const std::optional<std::string>& text, bool with_comments = false) {
    auto json = sys::parse_object(text && !text->empty() ? *text : "{}", with_comments);
    if (!json) sys::fail("it is not a plain JSON object");
    return *json;
}

std::optional<std::string> as_shown(const std::optional<std::string>& text, const policy::SyncedFile& rule) {
    return text ? std::optional(policy::with_placeholders(*text, rule.logins)) : std::nullopt;
}

// A placeholder in its own place means that the secret is unchanged. No other may reach the host: one in
// another member would come back as the secret, and the agent outside could not use it.
void put_back_secrets(Json& inside, const Json& original, const Json& host, const policy::SyncedFile& rule) {
    for (const auto& login : rule.logins)
        for (const auto& pointer : login.secrets())
            if (policy::text_at(inside, pointer).ends_with(login.placeholder(pointer)))
                inside[Json::json_pointer(pointer)] =
                    policy::text_at(policy::text_at(original, pointer).empty() ? host : original, pointer);
    if (sys::includes(sys::to_text(inside), policy::placeholder_ending))
        sys::fail("it holds a placeholder, which is of no use outside");
}

// The gateway saves the tokens of a new login, and the agent then adds what it knows of the account.
Json merged(Json host, const Json& before, const Json& inside) {
    if (host == before) return inside;
    if (!host.is_object() || !inside.is_object()) return host;
    for (const auto& member : inside.items())
        if (const Json was = before.is_object() ? before.value(member.key(), Json()) : Json();
            member.value() != was)
            host[member.key()] = merged(host.value(member.key(), Json()), was, member.value());
    return host;
}

// Takes each member that the sandbox has changed and the host has not: a stale copy's failed refresh must not
// undo a good one. The JSON is written anew, so that no escape or repeated key hides anything from the check.
// Returns why a member was refused, if one was.
std::string merge_login(Json& login, const Json& original, const Json& inside,
                        const policy::SyncedFile& rule) {
    const sys::Strings& must_lack = rule.must_lack;
    std::string refusal;
    for (const auto& member : inside.items()) {
        const Json before = original.value(member.key(), Json());
        const Json outside = login.value(member.key(), Json());
        if (member.value() == before || (outside != before && rule.logins.empty())) continue;
        const std::string plain = member.key() + member.value().dump();
        const auto word =
            std::ranges::find_if(must_lack, [&](const auto& it) { return sys::includes(plain, it); });
        const auto forbids_it = [&](const policy::Login& it) {
            return !it.members.empty() && !sys::contains(it.members, member.key());
        };
        if (std::ranges::any_of(rule.logins, forbids_it))
            refusal =
                sys::cat("it holds ", member.key().substr(0, 100), ", which is no part of such a login");
        else if (word == must_lack.end())
            login[member.key()] = merged(outside, before, member.value());
        else
            refusal = sys::cat("it holds ", *word, ", which can run a command");
    }
    return refusal;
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
            file.directory = rule.lasting.empty() ? sys::open_exact(root, sys::parent(rule.inside))
                                                  : sys::make_exact(sys::parent(rule.lasting));
            const Place inside{file.directory.get(), sys::leaf(rule.inside)};
            if (!rule.keys.empty()) {
                file.inside = inside.stamp();
                file.original = inside.read(max_settings_size);
                return;
            }
            // What an earlier sandbox has left there may be no login at all.
            if (!sys::error_of([&] { parse_object(inside.read(max_login_size)); }).empty())
                sys::remove_tree(inside.directory, inside.name);
            reconcile(file, true);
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

// The stamps are noted last. If a read hangs, finish_in_background must still see the change.
void LoginSync::update(File& file) {
    std::string inside;
    std::string host;
    attempt(file.failure, [&] {
        inside = Place{file.directory.get(), sys::leaf(file.rule.inside)}.stamp();
        host = Place{directory_of(file.rule.host, false).get(), sys::leaf(file.rule.host)}.stamp();
        if (inside != file.inside || host != file.host) reconcile(file, false);
    });
    std::tie(file.inside, file.host) = std::tie(inside, host);
}

// The project's sandboxes share a lasting copy. So they share the record of its original too, and take turns.
void LoginSync::reconcile(File& file, bool is_first) {
    const Place inside{file.directory.get(), sys::leaf(file.rule.inside)};
    const auto read_host = [&] {
        return Place{directory_of(file.rule.host, false).get(), sys::leaf(file.rule.host)}.read(
            max_login_size);
    };
    if (file.rule.original.empty()) {
        exchange(file, read_host(), is_first);
        return;
    }
    const sys::Fd originals = sys::make_exact(sys::parent(file.rule.original));
    const Place record{originals.get(), sys::leaf(file.rule.original)};
    if (const auto host = read_host();
        host == record.read(max_login_size) && as_shown(host, file.rule) == inside.read(max_login_size))
        return;
    const sys::FileLock lock(record.directory, record.name);
    const auto before = file.original = record.read(max_login_size);
    exchange(file, read_host(), is_first);
    if (file.original != before) record.write(file.original);
}

// A logout inside lasts until the next launch, and one outside holds inside too.
void LoginSync::exchange(File& file, const std::optional<std::string>& host, bool is_first) {
    const Place inside{file.directory.get(), sys::leaf(file.rule.inside)};
    if (host && host->empty()) return; // it is being written
    const auto own = inside.read(max_login_size);
    const bool host_has_changed = host != file.original;
    const auto shown = as_shown(host, file.rule);
    if (own && own != file.original && own != host && own != shown &&
        own != as_shown(file.original, file.rule) && (host || !host_has_changed)) {
        save(file, *own, is_first);
        return;
    }
    if (own != shown && (host_has_changed || is_first) && !inside.replace(own, shown)) return;
    file.original = host;
    file.failure.clear();
}

void LoginSync::save(File& file, const std::string& own, bool is_first) {
    if (!file.rule.back) sys::fail("the policy does not let the sandbox write it");
    Json changed = parse_object(own);
    const sys::Fd directory = directory_of(file.rule.host, true);
    const Place host{directory.get(), sys::leaf(file.rule.host)};
    const Place inside{file.directory.get(), sys::leaf(file.rule.inside)};
    const sys::FileLock lock(host.directory, host.name);
    const auto before = host.read(max_login_size);
    Json login = parse_object(before);
    const Json original = parse_object(file.original);
    if (const std::string error =
            sys::error_of([&] { put_back_secrets(changed, original, login, file.rule); });
        !error.empty()) {
        if (!is_first) sys::fail(error);
        changed = original; // that placeholder was an earlier session's
    }
    file.failure = merge_login(login, original, changed, file.rule);
    const auto after = login == parse_object(before) ? before : sys::to_text(login);
    if (after.value_or("").size() > max_login_size)
        sys::fail("it is larger than the limit of ", max_login_size, " bytes");
    if (after != before) host.write(after);
    // The sandbox gets the host's changes, unless it has just written again. A secret that it has written
    // itself stays until then, or until the next launch.
    if ((before != file.original || (is_first && !file.rule.logins.empty())) &&
        !inside.replace(own, as_shown(after, file.rule)))
        return;
    file.original = after;
}

void LoginSync::copy_keys_out(const File& file) {
    const Place inside{file.directory.get(), sys::leaf(file.rule.inside)};
    if (inside.stamp() == file.inside) return;
    const Json seed = parse_object(file.original, true);
    const Json last =
        parse_object(inside.read(file.original.value_or("").size() + max_settings_growth), true);
    // Another launch may have merged the host's changes into the copy meanwhile. Those are not the sandbox's.
    const Json merged_in =
        sys::parse_object(sys::read_if_able(file.rule.original), true).value_or(Json::object());
    std::vector<Json::json_pointer> changed;
    for (const auto& text : file.rule.keys) {
        const Json::json_pointer key(text);
        const auto differs = [&](const Json& other) {
            return !other.contains(key) || other[key] != last[key];
        };
        if (last.contains(key) && differs(seed) && differs(merged_in) &&
            !policy::text_at(last, text).ends_with(policy::placeholder_ending))
            changed.push_back(key);
    }
    if (changed.empty()) return;
    const sys::Fd directory = directory_of(file.rule.host, true);
    const Place host{directory.get(), sys::leaf(file.rule.host)};
    const sys::FileLock lock(host.directory, host.name);
    Json merged = parse_object(host.read(max_settings_size));
    for (const auto& key : changed) {
        if (last[key].dump(2).size() > max_value_size) sys::fail(key.to_string(), " is too large");
        merged[key] = last[key];
    }
    host.write(sys::to_text(merged, 2));
}

void LoginSync::start() noexcept {
    delay_.close();
    // Without a thread to spare, the login is saved at the end.
    sys::error_of([&] {
        stop_ = sys::make_pipe();
        thread_ = std::thread([this] {
            watch();
            handle_events(true);
            while (sys::wait_readable({stop_.read.get(), changes_.get()}) == 1) handle_events(false);
        });
    });
}

void LoginSync::stop() noexcept {
    if (!thread_.joinable()) return;
    [[maybe_unused]] const auto written = write(stop_.write.get(), "", 1);
    thread_.join();
}

void LoginSync::handle_events(bool all) {
    const std::string names = sys::read_some(changes_.get());
    for (auto& file : files_)
        if (file.rule.keys.empty() && (all || sys::includes(names, sys::leaf(file.rule.inside))))
            update(file);
}

sys::Strings LoginSync::finish() {
    sys::Strings warnings;
    for (auto& file : files_) {
        if (!file.failure.empty() && file.rule.keys.empty()) file.inside = "?"; // try once more
        if (file.rule.keys.empty())
            update(file);
        else
            attempt(file.failure, [&] { copy_keys_out(file); });
        if (!file.failure.empty())
            warnings.push_back(
                sys::cat("the sandbox's login was not kept in ", file.rule.host, ": ", file.failure));
    }
    return warnings;
}

} // namespace sandbox
