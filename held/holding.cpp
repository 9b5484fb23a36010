#include "held/holding.hpp"

#include "host/this_host.hpp"
#include "policy/model/store.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"

#include <ranges>

#include <unistd.h>

namespace held {
namespace {

std::string stamp_at(const std::string& path) {
    struct stat status{};
    return lstat(path.c_str(), &status) == 0 ? sys::stamp_of(status) : "";
}

bool has_same_stamps(const Files& one, const Files& other) {
    return std::ranges::equal(one, other,
                              [](const auto& a, const auto& b) { return a.second.stamp == b.second.stamp; });
}

void set_file(Files& files, const std::string& name, const std::optional<File>& file) {
    files.erase(name);
    if (file) files[name] = {file->mode, file->bytes};
}

} // namespace

Holding::Holding(const policy::Session& session, const policy::Plan& plan)
    : directory(plan.store.directory.empty() ? "" : policy::held_in(plan.store.directory)),
      places(session, plan), leases(directory, session.project), session_(session) {}

std::string Holding::copy_of(const std::string& path) const {
    if (directory.empty()) sys::fail("this host cannot write the project's store");
    return policy::copy_in(directory, path);
}

void Holding::load() {
    leases.forget();
    if (directory.empty()) return;
    with_copies_ = sys::list_directory(directory + "/copies");
    if (const std::string stamp = stamp_at(directory + "/state"); stamp != state_stamp_) {
        state_ = read_state(directory);
        state_stamp_ = stamp;
    }
}

// An agent can fill the user's quota, and that must not stop the work.
void Holding::update(const std::function<void(State&)>& work) {
    sys::Fd place;
    std::optional<sys::FileLock> lock;
    if (!directory.empty())
        sys::error_of([&] { lock.emplace((place = sys::make_exact(directory)).get(), "state"); });
    load();
    const std::string before = sys::encode(state_);
    is_locked_ = true;
    const std::string error = sys::error_of([&] { work(state_); });
    is_locked_ = false;
    if (!directory.empty() && sys::encode(state_) != before) {
        if (const std::string failure = sys::error_of([&] { write_state(directory, state_); });
            !failure.empty())
            warnings.insert("cannot record the protected paths: " + failure);
        state_stamp_ = stamp_at(directory + "/state");
    }
    if (!error.empty()) sys::fail(error);
}

void Holding::reconcile(bool is_running) {
    const sys::Strings abandoned = leases.abandoned();
    load();
    if (!visit_all(is_running)) update([&](State&) { visit_all(is_running); });
    leases.close_abandoned(abandoned);
}

void Holding::add_repositories(const sys::Strings& found, const std::string& index_stamp) {
    const auto is_known = [&](const std::string& path) { return sys::contains(state_.repositories, path); };
    if (std::ranges::all_of(found, is_known) && index_stamp == state_.searched_index) return;
    update([&](State& state) {
        std::ranges::remove_copy_if(found, std::back_inserter(state.repositories), is_known);
        state.searched_index = index_stamp;
    });
}

bool Holding::visit_all(bool is_running) {
    changes_.clear();
    visited_.clear();
    const std::set<std::string> paths = places.paths(state_);
    // The last is taken first, so parents come before what lies in them.
    for (pending_.assign(paths.rbegin(), paths.rend()); !pending_.empty();) {
        const std::string path = std::move(pending_.back());
        pending_.pop_back();
        if (is_running && sys::leaf(path) == "git-rebase-todo") continue;
        bool is_settled = true;
        if (const std::string error = sys::error_of([&] { is_settled = visit(path); }); !error.empty())
            warnings.insert(
                sys::cat(path, " can run code outside the sandbox, and could not be checked: ", error));
        if (!is_settled) return false;
    }
    // A repository that is gone may still have a version that is held.
    for (const auto& [path, item] : std::map(state_.items))
        if (!visited_.contains(path) && sys::contains(with_copies_, sys::name_for(path)) &&
            !compare_copy(path))
            return false;
    const auto is_gone = [](const std::string& path) { return stamp_at(path).empty(); };
    const auto is_unused = [&](const auto& it) {
        return !visited_.contains(it.first) && !sys::contains(with_copies_, sys::name_for(it.first)) &&
               is_gone(it.first);
    };
    if (!is_locked_) return std::ranges::none_of(state_.repositories, is_gone);
    std::erase_if(state_.repositories, is_gone);
    std::erase_if(state_.items, is_unused);
    return true;
}

// Each link on the way is a protected path too, and is followed only once it has been accepted.
bool Holding::visit(const std::string& path) {
    const host::ThisHost host;
    for (size_t round = 0; round < 2; ++round) {
        const host::Route route = host.try_resolve(path);
        if (route.type == host::FileType::forbidden && places.is_in_reach(route.last_found))
            open_parent(route.last_found + "/.");
        sys::Strings steps;
        for (const auto& link : route.links) steps.push_back(link.path);
        steps.push_back(route.path);
        const bool is_unprotected = route.is_directory() && sys::is_one_of(sys::leaf(path), ".git .env");
        if (is_unprotected) steps.pop_back();
        bool has_changed = false;
        for (const auto& step : steps) {
            const auto holds_it = [&](const std::string& item) {
                return sys::within(step, item) &&
                       (item == step ||
                        (state_.items.contains(item) && Places::kind_of(item) == Kind::plain &&
                         host.inspect(item).type == host::FileType::directory));
            };
            if (has_changed || !places.is_in_reach(step) || std::ranges::any_of(visited_, holds_it)) continue;
            visited_.insert(step);
            if (!reconcile_item(step)) return false;
            has_changed = step != route.path && host.inspect(step).type != host::FileType::link;
        }
        if (!has_changed) break;
    }
    return true;
}

// What the state knows is the user's if no sandbox can reach it. The rest is if it has not changed while one
// ran.
bool Holding::is_users(const std::string& path, const Reading& outside) {
    if (state_.items.contains(path) && !state_.items[path].is_too_large)
        return leases.are_none() || (!outside.has_other_names && leases.all_cover(path));
    return std::ranges::none_of(outside.change_times,
                                [&](std::uint64_t time) { return leases.was_in_use_at(time); });
}

bool Holding::handle_unreadable(const std::string& path, const std::string& problem) {
    if (state_.items.contains(path) && state_.items[path].is_too_large) return true;
    if (!is_locked_) return false;
    struct stat status{};
    if (lstat(path.c_str(), &status) < 0) return true;
    if (is_users(path, {.change_times = {change_time_of(status)}})) {
        state_.items[path] = {{}, true};
        return true;
    }
    warnings.insert(sys::cat(path, " could run code outside the sandbox, and ", problem, "; it is now ",
                             sys::move_aside(open_parent(path).get(), sys::leaf(path))));
    for (const auto& [name, file] : state_.items[path].accepted) write_anew(path + name, file);
    return true;
}

bool Holding::reconcile_item(const std::string& path) {
    const bool is_known = state_.items.contains(path);
    Reading outside;
    if (const std::string error = sys::error_of(
            [&] { outside = read_files(path, is_known ? state_.items[path].accepted : Files{}); });
        !error.empty())
        return handle_unreadable(path, "cannot be read: " + error);

    // A pointer such as git makes is judged each time, since what it leads to can be swapped.
    if (const auto pointer = find_file(outside.files, ""); pointer && Places::kind_of(path) == Kind::pointer)
        if (const std::string target = places.usual_target(path, *pointer); !target.empty()) {
            if (visited_.insert(target + "/.").second)
                sys::append(pending_, places.paths_in_repository(target));
            outside.files.clear();
        }
    const Item before = is_known ? state_.items[path] : Item{};
    const sys::Strings names = differing(before.accepted, outside.files);
    if (!is_known || before.is_too_large || !names.empty() ||
        !has_same_stamps(before.accepted, outside.files)) {
        if (!is_locked_) return false;
        leases.forget(); // a sandbox that has begun since could have written what was just read
        const bool is_trusted = is_users(path, outside);
        state_.items[path].is_too_large = false;
        for (const auto& name : names) take_change(path, name, find_file(outside.files, name), is_trusted);
        for (auto& [name, file] : state_.items[path].accepted)
            if (find_file(outside.files, name) == file) file.stamp = outside.files[name].stamp;
    }
    for (const auto& [name, file] : state_.items[path].accepted) {
        if (S_ISLNK(file.mode) && !name.empty())
            pending_.push_back(sys::under(sys::parent(path + name), file.bytes));
        if (name.empty() && Places::kind_of(path) == Kind::git_config)
            sys::append(pending_, policy::code_named_by(file.bytes, path, sys::parent(sys::parent(path)),
                                                        session_.home));
    }
    return !sys::contains(with_copies_, sys::name_for(path)) || compare_copy(path);
}

// A removal runs no code, so it always stands.
void Holding::take_change(const std::string& path, const std::string& name,
                          const std::optional<File>& outside, bool is_trusted) {
    Files& accepted = state_.items[path].accepted;
    const auto before = find_file(accepted, name);
    const auto allowed =
        is_trusted || !outside ? outside : places.harmless_version(path + name, before, *outside);
    const bool is_held = allowed != outside;
    const std::string failure = sys::error_of([&] {
        if (is_held) make_copy(path, !name.empty());
        if (!sys::contains(with_copies_, sys::name_for(path))) return;
        const auto copy = find_file(read_files(copy_of(path), copies_[path]).files, name);
        if (copy && outside && name.empty() && Places::kind_of(path) == Kind::git_config) {
            write_copy(
                path, name,
                File{copy->mode, with_changes(copy->bytes, before ? before->bytes : "", outside->bytes)});
        } else if (copy == before || (is_held && copy != outside)) {
            if (copy && copy != before) reject({path, name, before, copy});
            write_copy(path, name, outside);
        }
    });
    if (is_held && !failure.empty())
        warnings.insert(sys::cat("cannot hold the change to ", path, name, ": ", failure,
                                 "; it is beside it, in ",
                                 sys::move_aside(open_parent(path + name).get(), sys::leaf(path + name))));
    set_file(accepted, name, allowed);
    if (is_held && allowed) write_anew(path + name, *allowed);
    if (is_held && !allowed) remove_file(path + name, false);
}

// It gets its name only once it is whole, or what it lacks would count as removed.
void Holding::make_copy(const std::string& path, bool is_directory) {
    const std::string copy = copy_of(path);
    if (const sys::Fd found = sys::try_open_exact(copy);
        found && S_ISDIR(sys::status_of(found.get()).st_mode) == is_directory)
        return;
    if (!stamp_at(copy).empty() &&
        (state_.items[path].accepted.contains("") != is_directory || read_files(copy).files.contains(""))) {
        if (!is_directory && !sys::try_open_exact(copy)) return; // it is a link
        reject({path, "", {}, {}, "it has another type"});
    }
    const std::string fresh = copy + ".new";
    const sys::Fd copies = sys::make_exact(sys::parent(copy));
    sys::remove_tree(copies.get(), sys::leaf(fresh));
    sys::remove_tree(copies.get(), sys::leaf(copy));
    if (is_directory)
        sys::make_exact(fresh);
    else
        write_anew(fresh, {S_IFREG | absent_mode, ""});
    for (const auto& [name, file] : state_.items[path].accepted)
        if (name.empty() != is_directory) write_anew(fresh + name, file);
    sys::check(rename(fresh.c_str(), copy.c_str()), "cannot make ", copy);
    with_copies_.push_back(sys::name_for(path));
}

void Holding::write_copy(const std::string& path, const std::string& name, const std::optional<File>& file) {
    if (file)
        write_in_place(copy_of(path) + name, *file);
    else
        remove_file(copy_of(path) + name, name.empty());
}

bool Holding::compare_copy(const std::string& path) {
    Item& item = state_.items[path];
    if (item.is_too_large) return true;
    Files& copy = copies_[path];
    if (const std::string error = sys::error_of([&] { copy = read_files(copy_of(path), copy).files; });
        !error.empty()) {
        changes_.push_back({path, "", {}, {}, error});
        return true;
    }
    for (const auto& name : differing(item.accepted, copy)) {
        Change change{path, name, find_file(item.accepted, name), find_file(copy, name)};
        if (change.held && change.accepted && name.empty() && Places::kind_of(path) == Kind::git_config) {
            if (have_same_settings(change.accepted->bytes, change.held->bytes)) continue;
            if (const auto allowed = places.harmless_version(path, change.accepted, *change.held);
                allowed && allowed != change.accepted) {
                if (!is_locked_) return false;
                accept({path, name, change.accepted, allowed});
                if (have_same_settings((change.accepted = allowed)->bytes, change.held->bytes)) continue;
            }
        }
        changes_.push_back(std::move(change));
    }
    return true;
}

void Holding::accept(const Change& change) {
    if (change.held)
        write_in_place(change.path(), *change.held);
    else
        remove_file(change.path(), change.name.empty() && !leases.are_none());
    set_file(state_.items[change.item].accepted, change.name, change.held);
}

std::string Holding::reject(const Change& change) {
    const std::string copy = copy_of(change.item);
    const std::string place =
        place_for_rejected(directory, change.path(), session_.policy.number("chaperon_log_retain_days"));
    if (!change.problem.empty()) {
        sys::make_exact(sys::parent(place));
        sys::check(rename(copy.c_str(), place.c_str()), "cannot move ", copy);
        std::erase(with_copies_, sys::name_for(change.item));
        return place;
    }
    if (change.held) write_anew(place, *change.held);
    write_copy(change.item, change.name, change.accepted);
    return change.held ? place : "";
}

bool Holding::provide_copy(const std::string& path) {
    if (!state_.items.contains(path) || state_.items[path].is_too_large) return false;
    const auto type_at = [](const std::string& place) {
        const sys::Fd found = sys::try_open_exact(place);
        return found ? sys::status_of(found.get()).st_mode & S_IFMT : 0;
    };
    const mode_t type = type_at(path);
    if (type != 0 && type == type_at(copy_of(path))) return true;
    update([&](State&) {
        if (type != 0) {
            make_copy(path, S_ISDIR(type));
        } else if (stamp_at(path).empty() && S_ISDIR(type_at(copy_of(path)))) {
            open_parent(path + "/name");
        } else if (stamp_at(path).empty() && S_ISREG(type_at(copy_of(path)))) {
            mknodat(open_parent(path).get(), sys::leaf(path).c_str(), S_IFREG | absent_mode, 0);
        }
    });
    return type_at(path) != 0 && type_at(path) == type_at(copy_of(path));
}

void Holding::tidy() {
    const auto is_missing = [](const auto& it) {
        return it.second.accepted.empty() && !it.second.is_too_large;
    };
    const auto has_copy = [&](const auto& it) {
        return is_missing(it) && sys::contains(with_copies_, sys::name_for(it.first));
    };
    if (std::ranges::none_of(state_.items, has_copy)) return;
    update([&](State& state) {
        for (const auto& item : state.items) {
            if (!has_copy(item) || !leases.are_none()) continue;
            const std::string& path = item.first;
            if (const sys::Fd found = sys::try_open_exact(path);
                found && counts_as_missing(sys::status_of(found.get())))
                remove_file(path, false);
            if (stamp_at(path).empty() &&
                !sys::contains(changes_ | std::views::transform(&Change::item), path))
                sys::remove_tree(sys::open_exact(sys::parent(copy_of(path))).get(), sys::leaf(copy_of(path)));
        }
    });
}

} // namespace held
