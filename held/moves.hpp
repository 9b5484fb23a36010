// A file keeps its change time when a directory around it is renamed. So a sandbox could make a git config of
// a file that a checkout has brought, by renaming its directory or by adding a missing HEAD. The change times
// of the directories show whether it may have.
#pragma once

#include "held/holding.hpp"

namespace held {

// Whether a sandbox may have given the file at PATH, which last changed at TIME, its place or its meaning.
// REPOSITORY is the git directory of which it is a part, if any.
bool may_have_moved_in(Holding& holding, const std::string& path, std::uint64_t time,
                       const std::string& repository);

// Who may have put the link to TARGET at PATH, among the files of the git directory REPOSITORY. It is
// nobody's if it is no longer there.
enum class Owner : std::uint8_t { nobody, user, sandbox };
Owner owner_of(Holding& holding, const std::string& path, const std::string& target,
               const std::string& repository);

// Names the link at PATH in the git directory REPOSITORY. It stays the same when a checkout is renamed. It
// changes with a bare repository's path, since a checkout can bring one of those.
std::string key_of_link(const std::string& path, const std::string& repository);
// State::users_links without those that have been removed. A repository that is not where it was keeps its
// entries, since it may have been renamed.
std::map<std::string, std::string> remaining_links(const Holding& holding);
// The same, with the user's new links to storage for objects. It is for when no sandbox is running.
std::map<std::string, std::string> links_after_look(Holding& holding);

// A git directory in which a sandbox works looks as if it had been renamed. So State::checked_directories
// says up to what time the contents of each have been a git directory's. This returns its next value, after a
// look at the protected paths of the remembered repositories and of the PASSING ones.
std::map<std::string, std::uint64_t> checked_after_look(Holding& holding, const sys::Strings& passing);

// What to add to State::checked_directories once a whole search has judged the links in the remembered
// repositories.
std::map<std::string, std::uint64_t> newly_searched(const State& state);

} // namespace held
