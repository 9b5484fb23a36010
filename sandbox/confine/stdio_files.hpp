// Guards for files on stdio. Unless Landlock forbids it, the sandbox could open such a file again through
// /proc, with more access than it was given.
#pragma once

#include "sys/fd.hpp"

namespace sandbox {

// If stdin is such a file, replaces it by a pipe with its content. A process that cannot be traced holds the
// file. With HAS_OWN_MOUNTS, a file that the sandbox can write by its path anyway is left alone.
void pipe_stdin_file(bool has_own_mounts);

// Whether stdout or stderr is a file that holds something already, and that the sandbox cannot write by its
// path.
bool has_exposed_output(const std::string& staging_directory);

// Pipes in the place of those, for a parent that copies them to the files.
class PipedOutputs {
public:
    PipedOutputs() = default;
    // Call it where /proc shows this process.
    explicit PipedOutputs(const std::string& staging_directory);
    // Call it in the sandbox's mounts.
    void make_pipes();
    // In the child.
    void take() const;
    [[nodiscard]] std::vector<int> watched() const;
    // Copies what is there now.
    void copy() const;

private:
    struct Output {
        std::vector<int> fds; // both, if they are one file
        std::string path;
        sys::Pipe pipe = {};
    };
    std::vector<Output> outputs_;
};

// From a directory that was opened outside, ".." leads to all of the host's files.
void refuse_stdio_directories();

} // namespace sandbox
