// Forking, waiting for children, and the attributes of this process.
#pragma once

#include "sys/fd.hpp"

#include <functional>
#include <memory>
#include <string>

#include <sys/socket.h>
#include <sys/types.h>

namespace sys {

// Runs BODY in a child of this single-threaded process; what it returns is the exit status.
// NAMESPACES are CLONE_NEW* flags.
pid_t fork_child(const std::function<int()>& body, int namespaces = 0);

struct Child {
    pid_t process = 0;
    Fd socket;
};
// The same, with a unix socket of that TYPE between the two. BODY gets the child's end.
Child fork_connected(const std::function<int(int)>& body, int type = SOCK_STREAM, int namespaces = 0);
// For a helper that serves in the background: leaves the session, blocks the signals that are meant for a
// command, puts /dev/null on stdio, and closes all other descriptors but KEEP.
void detach(const std::vector<int>& keep);

// Zeroed memory that later children share. Only the pages that are used take room.
std::shared_ptr<void> shared_memory(size_t size);
template <class T>
std::shared_ptr<T> shared_memory() {
    return std::static_pointer_cast<T>(shared_memory(sizeof(T)));
}

// Returns the wait status.
int wait_for(pid_t child);
// As in "exit status 1" or "signal 9".
std::string describe_status(int status);
// Ends this process as the one with that wait status ended.
[[noreturn]] void exit_like(int status);

// Raises the soft limits on descriptors, file size, memory, CPU time and processes to the hard ones.
void raise_soft_limits();
// Clears the owner's bits in the umask, so that we can use the files that we make. Returns the old umask.
mode_t allow_owner_in_umask();

// Changes what ps and pkill see of this process.
void rename_process(std::string_view name);
std::string host_name();

} // namespace sys
