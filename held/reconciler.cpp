#include "held/reconciler.hpp"

#include "held/links.hpp"
#include "held/moves.hpp"
#include "sys/directory.hpp"
#include "sys/path.hpp"

#include <fcntl.h>

namespace held {
namespace {

bool has_same_stamps(const Files& one, const Files& other) {
    return std::ranges::equal(one, other,
                              [](const auto& a, const auto& b) { return a.second.stamp == b.second.stamp; });
}

} // namespace

bool Reconciler::run(const sys::Strings& passing) {
    State& state = holding_.state;
    holding_.changes.clear();
    holding_.visited.clear();
    if (!visit_all(state.repositories)) return false;
    const std::set<std::string> remembered = holding_.visited;
    if (!passing.empty() && !visit_all(passing)) return false;

    // A repository that is gone may still have a version that is held.
    sys::Strings unused;
    for (const auto& [path, item] : items_) {
        const bool is_visited = holding_.visited.contains(path);
        if (remembered.contains(path)) continue;
        if (!holding_.copies.has(path) && (is_visited || type_at(path) == 0))
            unused.push_back(path);
        else if (!is_visited && holding_.copies.has(path) && !compare_copy(path))
            return false;
    }
    if (!list_held_links()) return false;
    const auto is_gone = [&](const std::string& path) { return files_.try_resolve(path).is_missing(); };
    if (!may_change_)
        return std::ranges::none_of(state.repositories, is_gone) &&
               (holding_.leases.are_any() || (links_after_look(holding_) == state.users_links &&
                                              checked_after_look(holding_, {}) == state.checked_directories));
    std::erase_if(state.repositories, is_gone);
    if (!holding_.leases.are_any()) state.users_links = links_after_look(holding_);
    for (const auto& path : unused) items_.erase(path);
    state.checked_directories = checked_after_look(holding_, passing);
    holding_.visited = remembered;
    return true;
}

bool Reconciler::list_held_links() {
    auto& links = holding_.state.held_links;
    sys::Strings obsolete;
    for (const auto& [path, link] : links) {
        if (is_obsolete(path, link))
            obsolete.push_back(path);
        else if (std::ranges::count(holding_.changes, path, &Change::path) == 0) // `review` goes by the path
            holding_.changes.push_back({path, "", {}, File{S_IFLNK, link.target}, "", true});
    }
    // A running sandbox could make one look obsolete for a moment.
    if (obsolete.empty() || may_be_running_) return true;
    if (!may_change_) return false;
    for (const auto& path : obsolete) links.erase(path);
    return true;
}

bool Reconciler::visit_all(const sys::Strings& found) {
    repositories_ = holding_.places.repositories(found);
    const std::set<std::string> paths = holding_.places.paths(repositories_);
    // The last is taken first, so parents come before what lies in them.
    for (pending_.assign(paths.rbegin(), paths.rend()); !pending_.empty();) {
        const std::string path = std::move(pending_.back());
        pending_.pop_back();
        if (may_be_running_ && policy::is_rebase_file(path)) continue;
        bool goes_on = true;
        if (const std::string error = sys::error_of([&] { goes_on = visit(path); }); !error.empty())
            holding_.warnings.insert(
                sys::cat(path, " can run code outside the sandbox, and could not be checked: ", error));
        if (!goes_on) return false;
    }
    return true;
}

// Each link on the way is a protected path too, and is followed only once it has been accepted.
bool Reconciler::visit(const std::string& path) {
    host::Route route = files_.try_resolve(path);
    for (std::string opened; route.type == host::FileType::forbidden && route.last_found != opened &&
                             holding_.places.is_in_reach(route.last_found + "/name");
         route = (files_ = {}).try_resolve(path))
        open_directory(opened = route.last_found);
    for (const auto& link : route.links) {
        if (is_done_with(link.path)) continue;
        if (!reconcile(link.path)) return false;
        if (sys::read_link(link.path) == link.target) continue;
        files_ = {};
        pending_.push_back(path);
        return true;
    }
    // A .env that is a directory is a virtual environment.
    if (route.is_directory() && sys::is_one_of(sys::leaf(path), ".git .env")) return true;
    return is_done_with(route.path) || reconcile(route.path);
}

bool Reconciler::is_done_with(const std::string& path) const {
    if (!holding_.places.is_in_reach(path) || holding_.visited.contains(path)) return true;
    for (std::string above = sys::parent(path); above != "/"; above = sys::parent(above))
        if (holding_.visited.contains(above) && is_part_of(above, path)) return true;
    return false;
}

// A change to what the state knows is the user's if no running sandbox can reach that. Nor may it date from
// one that has ended, whose last look could have missed it. Anything else is the user's if no sandbox ran at
// its time.
bool Reconciler::is_users(const std::string& path, const Reading& outside, const sys::Strings& names) const {
    Leases& leases = holding_.leases;
    leases.forget(); // a sandbox that has begun since could have written what was just read
    const bool is_known = items_.contains(path) && !items_.at(path).is_too_large;
    if (is_known && leases.are_any() && (outside.has_other_names || !leases.all_cover(path))) return false;
    // What is new and no part of a repository is protected because the user has named it.
    const std::string repository = repository_of(path);
    const bool could_move = is_known ? !leases.are_any() : !repository.empty();
    return std::ranges::none_of(names, [&](const std::string& name) {
        const auto time = outside.change_times.find(name);
        if (time == outside.change_times.end()) return false;
        return (is_known ? leases.has_ended_one_at(time->second) : leases.was_in_use_at(time->second)) ||
               (could_move && may_have_moved_in(holding_, path + name, time->second, repository));
    });
}

std::string Reconciler::repository_of(const std::string& path) const {
    for (std::string above = sys::parent(path); above != "/"; above = sys::parent(above))
        if (repositories_.contains(above)) return above;
    return {};
}

// The user's insteadOf may one day turn such a URL into one that gets their SSH keys.
void Reconciler::note_urls(const std::string& path, const std::optional<File>& before, const File& allowed) {
    if (Places::kind_of(path) != Kind::git_config) return;
    const sys::Strings earlier = urls_in(before ? before->bytes : "");
    sys::Strings& unreviewed = items_[path].unreviewed_urls;
    sys::Strings urls = urls_in(allowed.bytes);
    std::erase_if(
        urls, [&](const auto& it) { return sys::contains(earlier, it) && !sys::contains(unreviewed, it); });
    unreviewed = std::move(urls);
}

bool Reconciler::handle_unreadable(const std::string& path, const std::string& problem) {
    if (items_.contains(path) && items_[path].is_too_large) return true;
    if (!may_change_) return false;
    const sys::Fd directory = open_directory(sys::parent(path));
    const auto status = sys::status_in(directory.get(), sys::leaf(path));
    if (!status) return true;
    // The time of a directory does not show a file that has grown in it, so that can vouch only for a known
    // one.
    const bool can_tell = !S_ISDIR(status->st_mode) || items_.contains(path) || holding_.leases.start() == 0;
    if (can_tell && is_users(path, {.change_times = {{"", change_time_of(*status)}}}, {""})) {
        items_[path].is_too_large = true;
        return true;
    }
    holding_.warnings.insert(sys::cat(path,
                                      " could run code outside the sandbox, and cannot be read: ", problem,
                                      "; it is now ", sys::move_aside(directory.get(), sys::leaf(path))));
    for (const auto& [name, file] : items_[path].accepted) write_anew(path + name, file);
    return true;
}

bool Reconciler::reconcile(const std::string& path) {
    holding_.visited.insert(path);
    const bool is_known = items_.contains(path);
    const Item before = is_known ? items_[path] : Item{};
    Reading outside;
    if (files_.inspect(path).type != host::FileType::missing || !before.accepted.empty())
        if (const std::string error = sys::error_of([&] { outside = read_files(path, before.accepted); });
            !error.empty())
            return handle_unreadable(path, error);

    // A pointer such as git makes is judged each time, since what it leads to can be swapped.
    if (const auto pointer = find_file(outside.files, ""); pointer && Places::kind_of(path) == Kind::pointer)
        if (const std::string target = holding_.places.usual_target(path, *pointer); !target.empty()) {
            repositories_.insert(target);
            sys::append(pending_, holding_.places.paths_in_repository(target));
            outside.files.clear();
        }
    const sys::Strings names = differing(before.accepted, outside.files);
    if (!is_known || before.is_too_large || !names.empty() ||
        !has_same_stamps(before.accepted, outside.files)) {
        if (!may_change_) return false;
        const bool is_trusted = names.empty() || is_users(path, outside, names);
        items_[path].is_too_large = false;
        for (const auto& name : names) take_change(path, name, find_file(outside.files, name), is_trusted);
        for (auto& [name, file] : items_[path].accepted)
            if (find_file(outside.files, name) == file) file.stamp = outside.files[name].stamp;
    }
    follow(path);
    return !holding_.copies.has(path) || compare_copy(path);
}

// What an accepted link or setting names is protected too.
void Reconciler::follow(const std::string& path) {
    for (const auto& [name, file] : items_[path].accepted) {
        if (S_ISLNK(file.mode) && !name.empty())
            pending_.push_back(sys::under(sys::parent(path + name), file.bytes));
        if (name.empty() && Places::kind_of(path) == Kind::git_config)
            sys::append(pending_, policy::code_named_by(file.bytes, path, sys::parent(sys::parent(path)),
                                                        holding_.session.home));
    }
}

// A removal runs no code, so it always stands. So does the version that the user has just replaced: the guard
// of another checkout of the repository puts that back, and the two must not take turns for ever.
void Reconciler::take_change(const std::string& path, const std::string& name,
                             const std::optional<File>& outside, bool is_trusted) {
    Item& item = items_[path];
    const auto before = find_file(item.accepted, name);
    const auto previous = find_file(item.previous, name);
    std::optional<File> allowed = outside;
    // No file within a protected directory is one of git's, whatever its name.
    const auto harmless = [&](const std::optional<File>& base, const File& changed) {
        return name.empty() ? holding_.places.harmless_version(path, base, changed) : base;
    };
    if (is_trusted || !outside) {
        set_file(item.previous, name, outside && holding_.leases.are_any() ? before : std::nullopt);
    } else if (!previous || harmless(previous, *outside) != outside) {
        allowed = harmless(before, *outside);
    }
    if (!is_trusted && allowed && name.empty()) note_urls(path, before, *allowed);

    if (outside && allowed != outside) {
        hold(path, name, *outside, allowed);
    } else if (holding_.copies.has(path) && sys::error_of([&] { holding_.copies.read(path); }).empty()) {
        // A copy that has missed the user's change would pass for an agent's reverting of it.
        if (const std::string error = sys::error_of([&] { update_copy(path, name, outside, false); });
            !error.empty())
            holding_.warnings.insert(sys::cat("cannot update the copy of ", path, ": ", error, "; it is now ",
                                              holding_.copies.disuse(path)));
    }
    set_file(item.accepted, name, allowed);
}

void Reconciler::hold(const std::string& path, const std::string& name, const File& outside,
                      const std::optional<File>& allowed) {
    const std::string whole = path + name;
    sys::Fd found = sys::try_open_exact(whole);
    if (const std::string error = sys::error_of([&] { update_copy(path, name, outside, true); });
        !error.empty()) {
        found.close();
        holding_.warnings.insert(
            sys::cat("cannot hold the change to ", whole, ": ", error, "; it is beside it, in ",
                     sys::move_aside(open_directory(sys::parent(whole)).get(), sys::leaf(whole))));
    }
    if (allowed)
        write_anew(whole, *allowed);
    else
        remove_file(whole, false);
    // Only a guard lasts long enough for this.
    if (found && holding_.leases.start() != 0 && S_ISREG(sys::status_of(found.get()).st_mode))
        holding_.copies.follow(path, name, sys::open_file(sys::fd_path(found.get()), O_RDONLY),
                               outside.bytes);
}

// A version that is held already stays, unless this one IS_HELD too.
void Reconciler::update_copy(const std::string& path, const std::string& name,
                             const std::optional<File>& outside, bool is_held) {
    Copies& copies = holding_.copies;
    const auto before = find_file(items_[path].accepted, name);
    if (outside) copies.make(path, !name.empty(), items_[path].accepted);
    const auto copy = find_file(copies.read(path), name);
    if (copy && outside && name.empty() && Places::kind_of(path) == Kind::git_config) {
        copies.write(
            path, name,
            File{copy->mode, with_changes(copy->bytes, before ? before->bytes : "", outside->bytes)});
    } else if (copy == before || (is_held && copy != outside)) {
        if (copy && copy != before)
            holding_.warnings.insert(sys::cat("a held version of ", path, name,
                                              " has been replaced by a later one; for now it is kept in ",
                                              copies.keep_aside(path + name, *copy)));
        copies.write(path, name, outside);
    }
}

bool Reconciler::compare_copy(const std::string& path) {
    const Item& item = items_.at(path);
    if (item.is_too_large) return true;
    // Accepting it would make a part of a repository, or of a rebase, that is gone.
    if (sys::includes(path, ".git/") && type_at(sys::parent(path)) == 0) {
        if (may_change_) (void)holding_.copies.move_aside(path);
        return may_change_;
    }
    Files copy;
    if (const std::string error = sys::error_of([&] { copy = holding_.copies.read(path); }); !error.empty()) {
        holding_.changes.push_back({path, "", {}, {}, error});
        return true;
    }
    for (const auto& name : differing(item.accepted, copy)) {
        Change change{path, name, find_file(item.accepted, name), find_file(copy, name)};
        if (change.held && change.accepted && name.empty() && Places::kind_of(path) == Kind::git_config) {
            if (have_same_settings(change.accepted->bytes, change.held->bytes)) continue;
            if (const auto allowed = holding_.places.harmless_version(path, change.accepted, *change.held);
                allowed && allowed != change.accepted) {
                if (!may_change_) return false;
                note_urls(path, change.accepted, *allowed);
                holding_.accept({path, name, change.accepted, allowed});
                change.accepted = allowed;
                if (have_same_settings(allowed->bytes, change.held->bytes)) continue;
            }
        }
        holding_.changes.push_back(std::move(change));
    }
    return true;
}

} // namespace held
