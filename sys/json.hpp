// A limit on the depth of JSON that comes from an agent. The parser does not recurse, but copying, comparing
// and writing do, and could overflow the stack.
#pragma once

#include <algorithm>

namespace sys {

template <class Json>
bool is_shallow(const Json& json, int depth_left = 64) {
    const auto member_is = [&](const Json& member) { return is_shallow(member, depth_left - 1); };
    return !json.is_structured() || (depth_left > 0 && std::all_of(json.begin(), json.end(), member_is));
}

} // namespace sys
