// Keeps each protected path of a project as the user has accepted it, and the sandboxes' version in a copy.
#pragma once

#include "held/leases.hpp"
#include "held/places.hpp"
#include "sys/directory.hpp"

namespace held {

// A file in which the sandboxes' version differs from the user's.
struct Change {
    std::string item, name; // the protected path, and what follows it
    std::optional<File> accepted, held;
    std::string problem = {}; // why the sandboxes' version cannot be read

    [[nodiscard]] std::string path() const { return item + name; }
};

class Holding {
public:
    Holding(const policy::Session& session, const policy::Plan& plan);

    // Looks at every protected path. A change that no sandbox could have made is accepted, and any other that
    // is not harmless is moved to the copy. Harmless changes to a copy are carried out. A rebase's commands
    // are left alone for as long as a sandbox IS_RUNNING it.
    void reconcile(bool is_running = false);
    void add_repositories(const sys::Strings& found, const std::string& index_stamp);

    // As of the last reconciling.
    [[nodiscard]] const std::vector<Change>& changes() const { return changes_; }
    [[nodiscard]] const std::set<std::string>& visited() const { return visited_; }
    [[nodiscard]] const State& state() const { return state_; }

    // Makes the copy of a protected path, and the place to mount it on. Returns false if it can have none.
    bool provide_copy(const std::string& path);
    // Removes the places and copies that nothing needs, unless some sandbox is running.
    void tidy();

    // Runs WORK under the lock, with the latest state, and then stores that.
    void update(const std::function<void(State&)>& work);
    // Each is for use within update. Rejecting returns where the version is kept.
    void accept(const Change& change);
    std::string reject(const Change& change);

    [[nodiscard]] std::string copy_of(const std::string& path) const;

    const std::string directory; // empty on a host that cannot write the store
    Places places;
    Leases leases;
    std::set<std::string> warnings;

private:
    void load();
    // Each returns false if it has found something to change while the lock is not held.
    bool visit_all(bool is_running);
    bool visit(const std::string& path);
    bool reconcile_item(const std::string& path);
    bool handle_unreadable(const std::string& path, const std::string& problem);

    [[nodiscard]] bool is_users(const std::string& path, const Reading& outside);
    void take_change(const std::string& path, const std::string& name, const std::optional<File>& outside,
                     bool is_trusted);
    void make_copy(const std::string& path, bool is_directory);
    void write_copy(const std::string& path, const std::string& name, const std::optional<File>& file);
    bool compare_copy(const std::string& path);

    const policy::Session& session_;
    State state_;
    std::string state_stamp_;
    bool is_locked_ = false;
    std::map<std::string, Files> copies_; // as last read
    std::set<std::string> visited_;
    sys::Strings pending_, with_copies_;
    std::vector<Change> changes_;
};

} // namespace held
