// Batch scripts, read as sbatch reads them.
#pragma once

#include "sys/text.hpp"

namespace chaperon {

// Throws what sbatch would say about a file that is no batch script.
void check_script(const std::string& script);

struct Directives {
    std::vector<sys::Strings> components{1}; // the words of each component's #SBATCH lines
    std::string warnings;
};

// FILE is the name that messages use. From Slurm 24.05 a backslash escapes a space.
Directives read_directives(const std::string& script, const std::string& file, bool escapes_spaces);

// The words of the lines that start with MAGIC, such as #PBS; none if there is no such line.
std::optional<sys::Strings> read_foreign_lines(const std::string& script, std::string_view magic,
                                               const std::string& file, bool escapes_spaces);

std::string script_for_wrap(const std::string& command);

} // namespace chaperon
