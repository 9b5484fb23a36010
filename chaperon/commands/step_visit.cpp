#include "chaperon/commands/step_visit.hpp"

#include "policy/wire/job.hpp"
#include "sys/path.hpp"

namespace chaperon {
namespace {

constexpr std::string_view inspectors =
    "ps top htop btop atop pstree pgrep pkill pidof pidstat pmap lsof py-spy pstack gstack";
constexpr std::string_view shells = "sh bash zsh dash ksh";

bool runs_inspector(const sys::Strings& words) {
    const auto is_prefix = [](const std::string& word) {
        return sys::is_one_of(sys::leaf(word), "env timeout watch exec") || word.starts_with('-') ||
               !sys::leading_digits(word).empty() || sys::includes(word, '=');
    };
    const auto program = std::ranges::find_if_not(words, is_prefix);
    return program != words.end() && sys::is_one_of(sys::leaf(*program), inspectors);
}

// Of a shell's script, only the first command counts: later ones may follow hours of work.
bool inspects(const sys::Strings& command) {
    if (command.size() < 3 || !sys::is_one_of(sys::leaf(command[0]), shells) ||
        !command[1].starts_with('-') || !command[1].ends_with('c'))
        return runs_inspector(command);
    return runs_inspector(sys::words(command[2].substr(0, command[2].find_first_of(";|&\n"))));
}

} // namespace

std::string step_to_visit(const Options& options, const sys::Strings& command, const std::string& chosen) {
    if (!options.has("jobid") || !options.has("overlap") || chosen == "none") return {};
    if (sys::is_one_of(chosen, "batch newest") || sys::to_number(chosen)) return chosen;
    if (!chosen.empty())
        sys::fail("$", policy::visit_variable, " must be a step's number, batch, newest or none");
    if (inspects(command)) return "newest";
    return options.has("pty") ? "batch" : "";
}

} // namespace chaperon
