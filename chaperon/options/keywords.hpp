// The words of scontrol and sacctmgr, which take any case and abbreviations. In a list of them, "rel[ease]"
// stands for release, and for each start of it down to rel.
#pragma once

#include "sys/text.hpp"

namespace chaperon {

// The first of KEYWORDS that WORD stands for, spelt out.
std::optional<std::string> match_keyword(std::string_view word, std::string_view keywords);
sys::Strings spell_out(std::string_view keywords);

} // namespace chaperon
