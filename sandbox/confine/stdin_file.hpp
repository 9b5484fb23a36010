// A file on stdin can be opened again through /proc, for writing too, unless Landlock forbids that.
#pragma once

namespace sandbox {

// If stdin is such a file, and the sandbox could not write it by its path, puts a pipe with its content
// there. A process that cannot be traced holds the file, and leaves its position alone. Without
// HAS_OWN_MOUNTS a path does not tell.
void pipe_stdin_file(bool has_own_mounts);

} // namespace sandbox
