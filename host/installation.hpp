// The paths of our own programs and profiles. They are found from the running program, so an installed tree
// can be moved.
#pragma once

#include "host/paths.hpp"

#include <string>

namespace host {

struct Installation {
    std::string launcher;
    std::string programs; // chaperon, gateway, stub, entry and the like
    std::string profiles;
};

Installation this_installation();
inline std::string own_program(const std::string& name) { return this_installation().programs + "/" + name; }

} // namespace host
