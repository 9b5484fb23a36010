// The launcher's requests to the snapshotter: before a launch, and for the subcommands `changes` and `undo`.
#pragma once

#include "launcher/arguments.hpp"
#include "launcher/launch.hpp"

namespace launcher {

// Does nothing unless the setting `snapshot` asks for one. Throws if that is "on" and the snapshot fails.
void take_snapshot(const Prepared& prepared, const policy::Launch& launch);

// Exits as the snapshotter does.
[[noreturn]] void compare_or_undo(const Prepared& prepared, const Arguments& arguments);

} // namespace launcher
