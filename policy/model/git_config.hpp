// git's config files, read line by line.
#pragma once

#include "sys/text.hpp"

namespace policy {

struct GitLine {
    std::string text;   // as in the file, with the lines that continue it and without the last newline
    std::string header; // of the section that it is in, or that it opens
    std::string name;   // as in remote.origin.url; empty if the line sets nothing
    std::string value;  // without its quotes and its comment
    bool opens_section = false;
    // It and its header have only the simplest syntax, so git is sure to read them as we do.
    bool is_plain = false;
};

std::vector<GitLine> parse_git_config(const std::string& text);

// The file that a line of the config at PATH includes, under any condition. Empty if it includes none.
std::string file_included_by(const GitLine& line, const std::string& path, const std::string& home);

// The files that the config at PATH includes, its directory of hooks for a checkout whose top is TOP, and the
// .git of the checkout that it names.
sys::Strings code_named_by(const std::string& text, const std::string& path, std::string top,
                           const std::string& home);

// Whether it is one of the files in which git keeps the steps and options of an unfinished rebase.
bool is_rebase_file(const std::string& path);

} // namespace policy
