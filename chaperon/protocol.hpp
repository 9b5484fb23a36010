// The messages between the stub, inside, and the chaperon. The stub sends a Request, and then follows
// Instructions. Nothing that it sends is trusted: the agent can speak this protocol itself.
#pragma once

#include "sys/environment.hpp"

#include <cstdint>

namespace chaperon {

// The stub's stdin, stdout and stderr are attached.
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
        exit,    // print `text` on stderr, and end with the wait status `number`
        read,    // answer with the content of the file `text`, or of stdin if that is empty
        resolve, // answer with the canonical form of the path `text`; a missing tail stays as it is
        open,    // answer with a descriptor of the file `text`, opened with the flags `number`
        relay,   // from now on, send the number of each signal
        // run `command` in `text` once the salloc helper, on the attached socket, has an allocation
        run_command,
        make_directories, // answer once the directory `text` exists
        write_program,    // answer once the file `text` is executable, and holds the one text in `command`
        remove_at_exit,   // remove the file `text` before ending
        // run scontrol with the options in `command` for each line on stdin, and then end
        interact,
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
