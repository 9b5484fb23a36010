#include "held/holding.hpp"

#include "held/links.hpp"
#include "held/moves.hpp"
#include "held/reconciler.hpp"
#include "policy/model/store.hpp"
#include "sys/directory.hpp"
#include "sys/record.hpp"

#include <unistd.h>

namespace held {
namespace {

// Each one costs every launch some looks at files.
constexpr size_t most_remembered = 200;

std::string stamp_at(const std::string& path) {
    struct stat status{};
    return lstat(path.c_str(), &status) == 0 ? sys::stamp_of(status) : "";
}

} // namespace

Holding::Holding(const policy::Session& own_session, const policy::Plan& plan)
    : session(own_session),
      directory(plan.store.directory.empty() ? "" : policy::held_in(plan.store.directory)),
      places(session, plan), leases(directory, session.project),
      copies(directory, session.policy.number("chaperon_log_retain_days")) {}

void Holding::load() {
    leases.forget();
    copies.list();
    if (const std::string stamp = directory.empty() ? "" : stamp_at(directory + "/state");
        stamp != state_stamp_) {
        state = read_state(directory);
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
    const std::string before = sys::encode(state);
    const std::string error = sys::error_of([&] { work(state); });
    if (!directory.empty() && sys::encode(state) != before) {
        if (const std::string failure = sys::error_of([&] { write_state(directory, state); });
            !failure.empty())
            warnings.insert("cannot record the protected paths: " + failure);
        state_stamp_ = stamp_at(directory + "/state");
    }
    if (!error.empty()) sys::fail(error);
}

// Most looks find nothing, and need no lock.
bool Holding::reconcile(bool has_ended) {
    leases.close_abandoned();
    load();
    const bool may_be_running = leases.are_any(!has_ended);
    const sys::Strings passing = std::exchange(passing_, {});
    if (!Reconciler(*this, false, may_be_running).run(passing))
        update([&](State&) { Reconciler(*this, true, may_be_running).run(passing); });
    return !may_be_running;
}

void Holding::reconcile_everywhere() {
    reconcile();
    Search search(session.project, places, directory);
    while (places.protects_git() && !search.is_done()) search.advance(std::chrono::seconds(1));
    take_found(search);
    reconcile();
}

bool Holding::take_found(Search& search) {
    load();
    warnings.merge(search.warnings);
    sys::Strings found = std::exchange(search.repositories, {});
    std::erase_if(found, [&](const std::string& path) { return sys::contains(state.repositories, path); });
    const JudgedLinks links = remove_agents_links(*this, search);
    const bool has_more = !found.empty() || !links.held_links.empty();
    const std::string index = search.is_done() ? search.index_stamp : state.searched_index;
    if (!has_more && links.users_links.empty() && index == state.searched_index &&
        (!search.is_done() || newly_searched(state).empty()))
        return false;
    update([&](State&) {
        for (const auto& path : found)
            if (!sys::contains(state.repositories, path))
                (state.repositories.size() < most_remembered ? state.repositories : passing_).push_back(path);
        record_links(*this, links);
        state.searched_index = index;
        // With no sandbox running, this would vouch for settings that have not been looked at yet.
        if (leases.are_any()) state.checked_directories = checked_after_look(*this, {});
        if (search.is_done()) state.checked_directories.merge(newly_searched(state));
    });
    return has_more;
}

void Holding::accept(const Change& change) {
    if (change.is_git_link && change.held) {
        restore_link(state, change.item, change.held->bytes);
        return;
    }
    if (change.held)
        write_in_place(change.path(), *change.held);
    else
        remove_file(change.path(), false);
    set_file(state.items[change.item].accepted, change.name, change.held);
}

std::string Holding::reject(const Change& change) {
    if (!change.problem.empty()) return copies.move_aside(change.item);
    std::string place = change.held ? copies.keep_aside(change.path(), *change.held) : "";
    if (change.is_git_link)
        state.held_links.erase(change.item);
    else if (change.accepted && change.name.empty() == S_ISDIR(type_at(copies.place_of(change.item))))
        copies.make(change.item, !change.name.empty(), state.items[change.item].accepted);
    else if (change.name.empty() != S_ISDIR(type_at(copies.place_of(change.item))))
        copies.write(change.item, change.name, change.accepted);
    return place;
}

bool Holding::provide_copy(const std::string& path) {
    if (!state.items.contains(path) || state.items[path].is_too_large) return false;
    const auto fits = [&] {
        const mode_t type = type_at(path);
        return (S_ISDIR(type) || S_ISREG(type)) && type == type_at(copies.place_of(path));
    };
    if (fits()) return true;
    if (type_at(path) == 0 && std::ranges::count(changes, path, &Change::item) == 0) return false;
    update([&](State&) {
        const mode_t type = type_at(path);
        const mode_t copy_type = type_at(copies.place_of(path));
        if (S_ISDIR(type) || S_ISREG(type))
            copies.make(path, S_ISDIR(type), state.items[path].accepted);
        else if (type == 0 && S_ISDIR(copy_type))
            open_directory(path);
        else if (type == 0 && S_ISREG(copy_type))
            mknodat(open_directory(sys::parent(path)).get(), sys::leaf(path).c_str(), S_IFREG | absent_mode,
                    0);
    });
    return fits();
}

void Holding::tidy() {
    const auto is_only_copy = [&](const auto& it) {
        return it.second.accepted.empty() && !it.second.is_too_large && copies.has(it.first) &&
               !S_ISDIR(type_at(it.first));
    };
    if (std::ranges::none_of(state.items, is_only_copy)) return;
    update([&](State&) {
        for (const auto& item : state.items) {
            const std::string& path = item.first;
            if (!is_only_copy(item) || leases.are_any()) continue;
            if (const sys::Fd found = sys::try_open_exact(path);
                found && counts_as_missing(sys::status_of(found.get())))
                remove_file(path, false);
            if (type_at(path) == 0 && std::ranges::count(changes, path, &Change::item) == 0)
                copies.remove(path);
        }
    });
}

sys::Strings Holding::take_warnings() {
    sys::Strings lines(warnings.begin(), warnings.end());
    warnings.clear();
    if (changes.empty()) return lines;
    const std::string first = changes[0].path();
    lines.push_back(
        sys::cat(sys::counted(changes.size(), "change"), " to protected files ",
                 changes.size() == 1 ? "waits" : "wait", " for you (",
                 first.starts_with(session.project + "/") ? first.substr(session.project.size() + 1) : first,
                 changes.size() == 1 ? "" : ", ...", "); run: agent-sandbox review"));
    return lines;
}

} // namespace held
