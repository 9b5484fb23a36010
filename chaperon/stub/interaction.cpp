#include "chaperon/stub/interaction.hpp"

#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/process.hpp"

#include <cstdio>

#include <unistd.h>

namespace chaperon {
namespace {

std::optional<std::string> read_line() {
    sys::write_all(STDOUT_FILENO, "scontrol: ");
    std::string line;
    int c = 0;
    while ((c = std::getchar()) != EOF && c != '\n') line += static_cast<char>(c);
    const bool has_ended = c == EOF && line.empty();
    if (has_ended || isatty(STDIN_FILENO) == 0) sys::write_all(STDOUT_FILENO, line + "\n");
    return has_ended ? std::nullopt : std::optional(line);
}

// Quotes keep a word together, and stay in it.
sys::Strings words_of(const std::string& line) {
    sys::Strings words{""};
    bool in_single = false;
    bool in_double = false;
    for (const char c : line) {
        in_single = in_single != (c == '\'');
        in_double = in_double != (c == '"');
        if (in_single || in_double || (c != ' ' && c != '\t'))
            words.back() += c;
        else
            words.emplace_back();
    }
    std::erase(words, "");
    return words;
}

bool succeeds(sys::Strings words) {
    return sys::wait_for(sys::fork_child([&] {
               std::vector<char*> arguments;
               for (auto& word : words) arguments.push_back(word.data());
               arguments.push_back(nullptr);
               return sys::check(execv("/proc/self/exe", arguments.data()), "cannot run scontrol");
           })) == 0;
}

} // namespace

int run_control_lines(sys::Strings options) {
    int status = 0;
    sys::Strings words;
    while (const auto line = read_line()) {
        if (*line != "!!") words = words_of(*line);
        const std::string verb = words.empty() ? "" : sys::lower(words[0]);
        if (verb == "ping") status = 0; // as in the real one, where any other failure lasts
        if (verb == "exit" || verb == "quit") break;
        if (sys::is_one_of(verb, "all details hide oneliner quiet verbose"))
            options.push_back("--" + verb);
        else if (words.empty() ||
                 !succeeds(sys::concat(sys::concat({"scontrol"}, options), sys::concat({"--"}, words))))
            status = 1;
    }
    return status;
}

} // namespace chaperon
