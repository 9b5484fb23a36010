// Whether a project is in use, which matters before its files or its home are replaced.
#pragma once

#include "launcher/launch.hpp"

namespace launcher {

// The overseer gets few variables, since one like LD_LIBRARY_PATH may lead to what an agent has written.
sys::Environment overseer_environment(const policy::Session& session);

// Other login nodes see the session for as long as this lock is held, if the file system shares its locks.
sys::Fd mark_in_use(const policy::Plan& plan);

// Throws if the project has a session or a running job. The error ends with the REMEDY.
void require_unused(const Prepared& prepared, const std::string& remedy);

} // namespace launcher
