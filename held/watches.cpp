#include "held/watches.hpp"

#include "sys/path.hpp"

#include <cstring>

#include <sys/inotify.h>
#include <unistd.h>

namespace held {

bool Watches::renew(const Holding& holding, const std::string& project) {
    constexpr std::uint32_t events = IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE |
                                     IN_DELETE | IN_ONLYDIR | IN_DONT_FOLLOW;
    if (!inotify_) inotify_ = sys::Fd(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    items_ = holding.visited;
    if (!holding.changes.empty()) items_.insert(project + "/.git/index");
    ways_ = {project};
    for (const auto& item : items_) {
        sys::Strings paths{item + "/name"};
        if (const auto known = holding.state.items.find(item); known != holding.state.items.end())
            for (const auto& [name, file] : known->second.accepted) paths.push_back(item + name);
        for (const auto& path : paths)
            for (std::string above = sys::parent(path);
                 !ways_.contains(above) &&
                 (sys::within(above, item) || holding.places.is_in_reach(above + "/name"));
                 above = sys::parent(above))
                ways_.insert(above);
    }
    bool has_room = static_cast<bool>(inotify_);
    for (const auto& path : ways_)
        if (const int watch = inotify_add_watch(inotify_.get(), path.c_str(), events); watch >= 0)
            directories_[watch] = path;
        else if (errno == ENOSPC)
            has_room = false;
    return has_room;
}

bool Watches::take_events() {
    std::array<char, 16384> buffer{};
    const ssize_t size = read(inotify_.get(), buffer.data(), buffer.size());
    bool is_relevant = false;
    for (size_t at = 0; std::cmp_less(at, size);) {
        inotify_event event{};
        std::memcpy(&event, &buffer.at(at), sizeof event);
        const std::string path =
            sys::under(directories_[event.wd], event.len == 0 ? "." : &buffer.at(at + sizeof event));
        is_relevant |= (event.mask & IN_Q_OVERFLOW) != 0 || ways_.contains(path) ||
                       std::ranges::any_of(items_, [&](const auto& item) { return sys::within(path, item); });
        at += sizeof event + event.len;
    }
    return is_relevant;
}

} // namespace held
