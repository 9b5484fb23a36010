// Every option of every command that we proxy, from Slurm 22.05 to 26.05. What is not here is refused.
#pragma once

#include "sys/text.hpp"

#include <cstdint>
#include <span>

namespace chaperon {

enum class Treatment : std::uint8_t {
    passed,  // reaches the real client as it is, though a handler may check it
    handled, // reaches it only if the command's handler says so
    help,    // the real client runs with this option alone
    denied,
};

struct OptionSpec {
    // The numbers are getopt's, and also count the colons after a letter.
    enum class Value : std::uint8_t { none = 0, required = 1, optional = 2 };

    sys::Strings names; // the first is the one that we use
    std::string letters;
    Value value = Value::none;
    Treatment treatment = Treatment::denied;
    std::string_view why; // it is denied, and what to do instead
};

// SITE_OPTIONS are the admin's, for sbatch, srun and salloc.
std::span<const OptionSpec> options_of(const std::string& command, const sys::Strings& site_options);

// The environment variables that a command reads, each with the option that it stands for, or none.
std::span<const std::pair<std::string, std::string>> variables_of(const std::string& command);

bool is_submitter(std::string_view command);

} // namespace chaperon
