#include "held/moves.hpp"

#include "sys/directory.hpp"
#include "sys/path.hpp"

#include <fcntl.h>

namespace held {
namespace {

constexpr size_t most_checked = 5000;
// The time of a directory that was in its place when the last sandbox began.
constexpr std::uint64_t until_now = UINT64_MAX;
// The time of one whose links a search has judged, but which has not been looked at with no sandbox running.
constexpr std::uint64_t only_searched = 0;
// Users link these elsewhere, and the directories that hold them change whenever git works. git only reads
// through the first kind, so those directories do not count. Through the second it would prune another
// repository's files, so those links are judged before a sandbox starts.
constexpr const char* links_for_reading = "objects/info/alternates info/exclude info/attributes";
constexpr std::array links_for_storage = {"objects/pack", "lfs/objects"};

// A checkout can bring a whole bare repository, but nothing named .git. So a bare one counts as checked only
// at its own path.
std::string key_of(const sys::Fd& directory, const std::string& path) {
    return lasting_identity(directory) + (sys::includes(path + "/", "/.git/") ? "" : " " + path);
}

// Empty if there is no directory at PATH.
sys::Fd directory_at(const std::string& path) {
    sys::Fd found = sys::try_open_exact(path);
    return found && S_ISDIR(sys::status_of(found.get()).st_mode) ? std::move(found) : sys::Fd();
}

// Whether the git directory at PATH may owe its use to the names above it, as a submodule's does.
bool may_be_nested(const std::string& path, const std::string& project) {
    const std::string part = path.substr(path.starts_with(project + "/") ? project.size() : 0);
    return sys::includes(part, "/.git/") || sys::includes(part, "/modules/") ||
           sys::includes(part, "/worktrees/");
}

// Whether a search sees the links in the git directory at PATH even before that has a HEAD.
bool is_searched_without_head(const std::string& path) {
    const size_t at = path.rfind("/.git/");
    const std::string part = at == std::string::npos ? "" : path.substr(at) + "/";
    return !part.empty() && !sys::includes(part, "/annex/") && !sys::includes(part, "/hooks/");
}

// Looks at the directory START, which was opened at PLACE, and at those above it. It goes up by descriptor,
// since a sandbox may be swapping what the paths lead to. The question is about files from the times in
// CONTENTS. If it NEEDS_HEAD, any change to a REPOSITORY that is not named .git counts, since it may have
// added that.
bool may_have_moved(Holding& holding, const sys::Fd& start, std::string place, const std::string& repository,
                    Interval contents, bool needs_head = true) {
    const std::string& project = holding.session.project;
    sys::Fd directory = sys::checked_fd(fcntl(start.get(), F_DUPFD_CLOEXEC, 0), "cannot examine ", place);
    const auto has_changed = [&](std::uint64_t time) {
        return time >= contents.start && holding.leases.was_in_use_at(time);
    };
    const auto is_checked = [&] {
        if (lasting_identity(directory).empty()) return false; // all such directories would share one key
        const auto& checked = holding.state.checked_directories;
        const auto found = checked.find(key_of(directory, place));
        return found != checked.end() && contents.end <= found->second;
    };
    for (; place.starts_with(project + "/") || holding.places.is_in_reach(place);
         place = sys::parent(place)) {
        const bool is_named = sys::leaf(place) == ".git";
        // A checked directory vouches for nothing once it has been moved among another's logs.
        if ((is_named || place == repository || !sys::includes(place, "/.git/")) && is_checked())
            return false;
        sys::Fd above(openat(directory.get(), "..", O_PATH | O_CLOEXEC));
        if (!above) return true;
        // A rename changes the directory above too, and the user may have changed that again since. The
        // project's own time tells nothing, since leases set it.
        const std::uint64_t time = change_time_of(sys::status_of(directory.get()));
        const std::uint64_t time_above = change_time_of(sys::status_of(above.get()));
        if (has_changed(time) &&
            ((needs_head && place == repository && !is_named) || sys::parent(place) == project ||
             has_changed(time_above) || time_above >= time))
            return true;
        if (is_named || (place == repository && !may_be_nested(place, project))) return false;
        directory = std::move(above);
    }
    return false;
}

} // namespace

bool may_have_moved_in(Holding& holding, const std::string& path, std::uint64_t time,
                       const std::string& repository) {
    const sys::Fd directory = directory_at(sys::parent(path));
    const auto status = directory ? sys::status_in(directory.get(), sys::leaf(path)) : std::nullopt;
    if (!status || change_time_of(*status) != time)
        return holding.leases.are_any(); // swapped since it was read
    return may_have_moved(holding, directory, sys::parent(path), repository, {time, time});
}

Owner owner_of(Holding& holding, const std::string& path, const std::string& target,
               const std::string& repository) {
    sys::Fd directory = directory_at(sys::parent(path));
    const std::string name = sys::leaf(path);
    // The time is read last, so that it shows a swap.
    if (!directory || sys::read_link(sys::under(sys::fd_path(directory.get()), name)) != target)
        return Owner::nobody;
    const auto status = sys::status_in(directory.get(), name);
    if (!status || !S_ISLNK(status->st_mode)) return Owner::nobody;
    const std::uint64_t time = change_time_of(*status);
    // A sandbox that has just begun could have made it.
    if (!holding.leases.was_in_use_at(time)) holding.leases.forget();
    if (holding.leases.was_in_use_at(time)) return Owner::sandbox;
    const std::string part = path.substr(repository.size() + 1);
    if (part == "hooks") return Owner::user; // it is a protected path, and is held instead
    std::string place = sys::parent(path);
    if (sys::is_one_of(part, links_for_reading))
        for (; directory && place != repository; place = sys::parent(place))
            directory = sys::Fd(openat(directory.get(), "..", O_PATH | O_CLOEXEC));
    if (!directory) return Owner::nobody;
    return may_have_moved(holding, directory, place, repository, {time, time},
                          !is_searched_without_head(repository))
               ? Owner::sandbox
               : Owner::user;
}

std::string key_of_link(const std::string& path, const std::string& repository) {
    const sys::Fd directory = directory_at(repository);
    const std::string start =
        lasting_identity(directory).empty() ? repository : key_of(directory, repository);
    return start + '\0' + path.substr(repository.size());
}

std::map<std::string, std::string> remaining_links(const Holding& holding) {
    auto links = holding.state.users_links;
    if (links.empty()) return links;
    for (const auto& repository : holding.places.repositories(holding.state.repositories)) {
        const std::string start = key_of_link(repository, repository);
        std::erase_if(links, [&](const auto& link) {
            const auto& [key, stamp] = link;
            return key.starts_with(start) && link_at(repository + key.substr(start.size())).stamp != stamp;
        });
    }
    return links;
}

std::map<std::string, std::string> links_after_look(Holding& holding) {
    auto links = remaining_links(holding);
    for (const auto& repository : holding.places.repositories(holding.state.repositories))
        for (const char* part : links_for_storage) {
            const std::string path = sys::under(repository, part);
            if (const Link link = link_at(path);
                !link.target.empty() && owner_of(holding, path, link.target, repository) == Owner::user)
                links[key_of_link(path, repository)] = link.stamp;
        }
    return links;
}

std::map<std::string, std::uint64_t> checked_after_look(Holding& holding, const sys::Strings& passing) {
    auto checked = holding.state.checked_directories;
    const bool is_idle = !holding.leases.are_any();
    std::set<std::string> present;
    for (const auto& path : holding.places.repositories(holding.state.repositories)) {
        const sys::Fd directory = directory_at(path);
        if (!directory) continue;
        const std::string key = *present.insert(key_of(directory, path)).first;
        const bool is_searched =
            checked.contains(key) && (checked[key] == only_searched || checked[key] == until_now);
        if ((is_idle && is_searched) || !may_have_moved(holding, directory, path, path, {}))
            checked[key] = until_now;
    }
    // The user's checkout could fill one that a sandbox has taken away, for the next to bring back.
    const auto is_away = [&](const std::string& key) { return is_idle && !present.contains(key); };
    std::erase_if(checked, [&](const auto& it) { return it.second == only_searched && is_away(it.first); });
    for (auto& [key, time] : checked)
        if (time == until_now && is_away(key)) time = holding.leases.last_end();
    // These are noted again only if they have changed, or each search would write the state.
    for (const auto& path : passing) {
        const sys::Fd directory = directory_at(path);
        if (!directory) continue;
        std::uint64_t& time = checked[key_of(directory, path)];
        if (change_time_of(sys::status_of(directory.get())) > time &&
            !may_have_moved(holding, directory, path, path, {}))
            time = holding.leases.now();
    }
    while (checked.size() > most_checked)
        checked.erase(std::ranges::min_element(checked, {}, [](const auto& it) { return it.second; }));
    return checked;
}

std::map<std::string, std::uint64_t> newly_searched(const State& state) {
    std::map<std::string, std::uint64_t> entries;
    for (const auto& path : state.repositories)
        if (const sys::Fd directory = directory_at(path))
            entries.emplace(key_of(directory, path), only_searched);
    std::erase_if(entries, [&](const auto& it) { return state.checked_directories.contains(it.first); });
    return entries;
}

} // namespace held
