// git writes through a link among its files, so one that leads to ~/.bashrc would put the agent's words
// there. A link that a sandbox may have made is therefore removed. It may be the user's all the same, so it
// is held for `review`.
#pragma once

#include "held/holding.hpp"

namespace held {

// What to add to the members of State that have these names.
struct JudgedLinks {
    std::map<std::string, std::string> users_links;
    std::map<std::string, HeldLink> held_links;
};

// Judges the links that the search has found so far.
JudgedLinks remove_agents_links(Holding& holding, Search& search);
// For use within Holding::update.
void record_links(Holding& holding, const JudgedLinks& links);

// Whether its repository has gone, or the link at PATH is back.
bool is_obsolete(const std::string& path, const HeldLink& link);
// Makes the held link at PATH again, as the user's, with the TARGET that they were shown. Throws if anything
// but an empty directory has taken its place.
void restore_link(State& state, const std::string& path, const std::string& target);

} // namespace held
