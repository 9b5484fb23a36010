// What the stub, inside, and the chaperon say to each other. The stub sends a Request, and then obeys Orders.
// Nothing that it says is trusted: the agent can speak this protocol itself.
#pragma once

#include "sys/environment.hpp"

#include <cstdint>

namespace chaperon {

// The stub's stdin, stdout and stderr ride on it.
struct Request {
    std::string command;
    sys::Strings arguments;
    std::string directory;
    sys::Environment environment;
    unsigned umask = 0;
    std::map<int, unsigned long> soft_limits;
};

struct Instruction {
    enum class Kind : std::uint8_t {
        exit,        // print `text` on stderr, and end with the wait status `number`
        read,        // answer with the content of the file `text`, or of stdin if that is empty
        resolve,     // answer with the canonical form of the path `text`; a missing tail stays as it is
        open,        // answer with a descriptor of the file `text`, opened with the flags `number`
        relay,       // from now on, send the number of each signal
        run_command, // run `command` in `text` once the holder, whose socket rides on this, has an allocation
        make_directories, // answer once the directory `text` exists
    };
    Kind kind = Kind::exit;
    std::string text = {};
    int number = 0;
    sys::Strings command = {};
};

struct Answer {
    int error = 0; // an errno
    std::string text;
};

// Slurm's max_script_size can be raised from its 4 MiB, so this leaves room.
inline constexpr size_t max_file_size = size_t{30} << 20;

} // namespace chaperon
