#include "gateway/credentials/login_file.hpp"

#include "audit/redaction.hpp"
#include "sys/directory.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

namespace gateway {
namespace {

constexpr size_t max_size = 64U << 20;
// Whoever has the turn keeps its directory's time fresh, as Claude Code does.
constexpr Duration between_touches{2000};
constexpr long seconds_until_abandoned = 60;

sys::Json parse(const std::string& text, const std::string& path) {
    auto json = sys::parse_object(text.empty() ? "{}" : text, true);
    if (!json) sys::fail(path, " is not a JSON object");
    return std::move(*json);
}

Task<> keep_fresh(std::weak_ptr<const std::string> lock) {
    while (const auto* held = lock.lock().get()) {
        utimensat(AT_FDCWD, held->c_str(), nullptr, 0);
        co_await pause(between_touches);
    }
}

} // namespace

const sys::Json& LoginFile::read() {
    struct stat status{};
    const std::string stamp = lstat(login.file.c_str(), &status) == 0 ? sys::stamp_of(status) : "missing";
    if (stamp == stamp_) return *content_;
    try {
        content_ = std::make_shared<sys::Json>(parse(
            stamp == "missing" ? "" : sys::read_regular(sys::open_exact(login.file), max_size, login.file),
            login.file));
    } catch (const sys::Error&) {
        if (!content_) throw;
        return *content_; // the agent outside may be writing it
    }
    stamp_ = stamp;
    for (const auto& pointer : login.secrets())
        if (const std::string secret = policy::text_at(*content_, pointer); !secret.empty())
            audit::keep_out_of_logs(secret);
    return *content_;
}

void LoginFile::write(const sys::Json& changes) {
    const sys::Fd directory = sys::make_exact(sys::parent(login.file));
    const std::string name = sys::leaf(login.file);
    const sys::FileLock lock(directory.get(), name);
    sys::Json content = parse(sys::read_in(directory.get(), name, max_size).value_or(""), login.file);
    for (const auto& change : changes.items())
        content[sys::Json::json_pointer(change.key())] = change.value();
    sys::replace_file(directory.get(), name, sys::to_text(content, 2));
    forget();
}

Task<std::shared_ptr<void>> LoginFile::await_turn() const {
    const std::string path =
        login.lock.empty() ? login.file + ".refresh.lock" : sys::under(sys::parent(login.file), login.lock);
    sys::make_exact(sys::parent(path));
    for (const auto end = std::time(nullptr) + 2 * seconds_until_abandoned; mkdir(path.c_str(), 0700) < 0;) {
        if (errno != EEXIST || std::time(nullptr) > end) sys::fail_errno("cannot lock ", path);
        if (struct stat status{}; lstat(path.c_str(), &status) == 0 &&
                                  status.st_mtime + seconds_until_abandoned < std::time(nullptr))
            rmdir(path.c_str());
        co_await pause(Duration(20));
    }
    const std::shared_ptr<std::string> lock(new std::string(path), [](const std::string* it) {
        rmdir(it->c_str());
        delete it;
    });
    start(keep_fresh(lock));
    co_return lock;
}

} // namespace gateway
