// A guard for a file on stdin. Unless Landlock forbids it, the sandbox could open that file again through
// /proc, for writing too.
#pragma once

namespace sandbox {

// If stdin is such a file, replaces it by a pipe with its content. A process that cannot be traced holds the
// file. With HAS_OWN_MOUNTS, a file that the sandbox can write by its path anyway is left alone.
void pipe_stdin_file(bool has_own_mounts);

} // namespace sandbox
