// Keeps each protected path of a project as the user has accepted it, and the sandboxes' version in a copy.
#pragma once

#include "held/copies.hpp"
#include "held/leases.hpp"
#include "held/places.hpp"
#include "held/search.hpp"

namespace held {

// A file in which the sandboxes' version differs from the user's.
struct Change {
    std::string item, name; // the protected path, and what follows it
    std::optional<File> accepted, held;
    std::string problem = {}; // why the sandboxes' version cannot be read
    bool is_git_link = false; // it is one of State::held_links, and no protected path

    [[nodiscard]] std::string path() const { return item + name; }
};

class Holding {
public:
    Holding(const policy::Session& session, const policy::Plan& plan);

    // Looks at every protected path. A change that no sandbox could have made is accepted, and any other that
    // is not harmless is moved to the copy. Harmless changes to a copy are carried out. HAS_ENDED is about
    // this process's sandbox. Returns false if it has left the files of a rebase to a sandbox that is
    // running.
    bool reconcile(bool has_ended = false);
    // The same, after a whole search for repositories.
    void reconcile_everywhere();
    // Takes what the search has found so far. Returns whether there is more to reconcile now.
    bool take_found(Search& search);

    // Runs WORK under the lock, with the latest state, and then stores that.
    void update(const std::function<void(State&)>& work);
    // Each is for use within update. Rejecting returns where the version is kept.
    void accept(const Change& change);
    std::string reject(const Change& change);

    // Makes the copy of a protected path, and the place to mount it on. Returns false if it can have none.
    bool provide_copy(const std::string& path);
    // Removes the places and copies that nothing needs, unless some sandbox is running.
    void tidy();

    // The warnings so far, and one that says how many changes are waiting.
    sys::Strings take_warnings();

    const policy::Session& session;
    const std::string directory; // empty on a host that cannot write the store
    Places places;
    Leases leases;
    Copies copies;
    State state;

    // As of the last reconciling.
    std::vector<Change> changes;
    std::set<std::string> visited;
    std::set<std::string> warnings;

private:
    void load();

    std::string state_stamp_;
    sys::Strings passing_; // repositories beyond the number that the state remembers
};

} // namespace held
