// Giving one answer, for this session or for good.
#pragma once

#include "launcher/live/sessions.hpp"

namespace launcher {

// Reports what came of it, and returns whether it holds. SESSION may be empty if the decision is only to be
// saved.
bool give_answer(const Sessions& sessions, const Arguments& arguments, const std::string& session,
                 mailbox::Decision decision, const std::vector<mailbox::Presence>& askers);

} // namespace launcher
