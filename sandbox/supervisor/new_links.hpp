// The look, at a sandbox's end, for links that it has left in directories which an agent outside uses too.
#pragma once

#include "sys/text.hpp"

#include <ctime>

namespace sandbox {

// A warning for each of the DIRECTORIES that has a link from that time or later.
sys::Strings new_links_in(const sys::Strings& directories, const timespec& since);

} // namespace sandbox
