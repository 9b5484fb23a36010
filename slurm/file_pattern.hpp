// The % patterns in the file names of Slurm's --output, --error and --input.
#pragma once

#include <map>
#include <string>

namespace slurm {

// What each letter stands for, such as 'j' for the job id.
using PatternValues = std::map<char, std::string>;

// Letters without a value stay as they are.
std::string expand_file_pattern(std::string_view pattern, const PatternValues& values);
// Whether the pattern uses any of LETTERS.
bool pattern_uses(std::string_view pattern, std::string_view letters);

// The letters that a RELEASE such as 2205 leaves as they are, and a later one does not.
std::string letters_unknown_to(unsigned long release);
// The pattern in which those LETTERS stand for themselves, and the other VALUES are filled in.
std::string fill_file_pattern(std::string_view pattern, PatternValues values, std::string_view letters = {});

} // namespace slurm
