#include "held/moves.hpp"

#include "sys/directory.hpp"
#include "sys/path.hpp"

#include <fcntl.h>

namespace held {
namespace {

constexpr size_t most_checked = 5000;
// The time of a directory that was in its place when the last sandbox began.
constexpr std::uint64_t until_now = UINT64_MAX;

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

// The directory of the file at PATH. Empty unless that is still the file which last changed at TIME.
sys::Fd directory_with(const std::string& path, std::uint64_t time) {
    sys::Fd directory = directory_at(sys::parent(path));
    const auto status = directory ? sys::status_in(directory.get(), sys::leaf(path)) : std::nullopt;
    return status && change_time_of(*status) == time ? std::move(directory) : sys::Fd();
}

// Whether the git directory at PATH may owe its use to the names above it, as a submodule's does.
bool may_be_nested(const std::string& path, const std::string& project) {
    const std::string part = path.substr(path.starts_with(project + "/") ? project.size() : 0);
    return sys::includes(part, "/.git/") || sys::includes(part, "/modules/") ||
           sys::includes(part, "/worktrees/");
}

// Looks at the directory START, which was opened at PLACE, and at those above it. It goes up by descriptor,
// since a sandbox may be swapping what the paths lead to. The question is about files from the times in
// CONTENTS. If it NEEDS_HEAD, any change to a REPOSITORY that is not named .git counts, since it may have
// added that.
bool may_have_moved(Holding& holding, const sys::Fd& start, std::string place, const std::string& repository,
                    Interval contents, bool needs_head = true) {
    const std::string& project = holding.session.project;
    sys::Fd directory = sys::checked_fd(fcntl(start.get(), F_DUPFD_CLOEXEC, 0), "cannot examine ", place);
    const auto has_changed = [&](const sys::Fd& it) {
        const std::uint64_t time = change_time_of(sys::status_of(it.get()));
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
        // A rename changes the directory above too. The project's own time tells nothing, since leases set
        // it.
        if (has_changed(directory) && ((needs_head && place == repository && !is_named) ||
                                       sys::parent(place) == project || has_changed(above)))
            return true;
        if (is_named || (place == repository && !may_be_nested(place, project))) return false;
        directory = std::move(above);
    }
    return false;
}

} // namespace

bool may_have_moved_in(Holding& holding, const std::string& path, std::uint64_t time,
                       const std::string& repository) {
    const sys::Fd directory = directory_with(path, time);
    if (!directory) return holding.leases.are_any(); // swapped since it was read
    return may_have_moved(holding, directory, sys::parent(path), repository, {time, time});
}

Owner owner_of(Holding& holding, const std::string& path, const Search::Link& link) {
    sys::Fd directory = directory_with(path, link.time);
    if (!directory) return Owner::nobody;
    if (holding.leases.was_in_use_at(link.time)) return Owner::sandbox;
    const std::string part = path.substr(link.repository.size() + 1);
    if (part == "hooks") return Owner::user; // it is a protected path, and is held instead
    // Users link what is in these directories to other places, and git writes no text of an agent's through
    // that.
    const bool is_data =
        sys::is_one_of(sys::before(part, '/'), "objects lfs info") && !may_be_nested(part, "");
    std::string place = sys::parent(path);
    for (; is_data && directory && place != link.repository; place = sys::parent(place))
        directory = sys::Fd(openat(directory.get(), "..", O_PATH | O_CLOEXEC));
    if (!directory) return Owner::nobody;
    // Below a .git, a link is judged whether or not its directory has a HEAD yet.
    const bool needs_head = !sys::includes(link.repository, "/.git/");
    return may_have_moved(holding, directory, place, link.repository, {link.time, link.time}, needs_head)
               ? Owner::sandbox
               : Owner::user;
}

std::map<std::string, std::uint64_t> checked_after_look(Holding& holding, const sys::Strings& passing) {
    auto checked = holding.state.checked_directories;
    const bool is_idle = !holding.leases.are_any();
    std::set<std::string> present;
    for (const auto& path : holding.places.repositories(holding.state.repositories)) {
        const sys::Fd directory = directory_at(path);
        if (!directory) continue;
        const std::string key = *present.insert(key_of(directory, path)).first;
        if ((is_idle && checked.contains(key)) || !may_have_moved(holding, directory, path, path, {}))
            checked[key] = until_now;
    }
    // The user's checkout could fill one that a sandbox has taken away, for the next to bring back.
    for (auto& [key, time] : checked)
        if (is_idle && time == until_now && !present.contains(key)) time = holding.leases.last_end();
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

void note_searched(State& state) {
    for (const auto& path : state.repositories)
        if (const sys::Fd directory = directory_at(path))
            state.checked_directories.try_emplace(key_of(directory, path), 0);
}

bool are_searched(const State& state) {
    return std::ranges::all_of(state.repositories, [&](const std::string& path) {
        const sys::Fd directory = directory_at(path);
        return !directory || state.checked_directories.contains(key_of(directory, path));
    });
}

} // namespace held
