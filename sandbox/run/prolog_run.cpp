#include "sandbox/run/prolog_run.hpp"

#include "sys/error.hpp"
#include "sys/spawn.hpp"

#include <csignal>

namespace sandbox {

PrologAnswer read_prolog_answer(const std::string& output, bool has_failed) {
    PrologAnswer answer{.has_failed = has_failed};
    for (const auto& line : sys::lines(output)) {
        if (constexpr std::string_view print = "print "; line.starts_with(print))
            answer.printed +=
                line.substr(std::min(line.find_first_not_of(" \t", print.size()), line.size())) + "\n";
        const size_t equals = line.find('=');
        const sys::Strings words = sys::words(std::string_view(line).substr(0, equals));
        if (words.size() != 2) continue;
        if (words[0] == "export" && equals != std::string::npos) {
            std::erase(answer.unsets, words[1]);
            if (!answer.has_failed) answer.exports[words[1]] = line.substr(equals + 1);
        } else if (words[0] == "unset") {
            answer.exports.erase(words[1]);
            answer.unsets.push_back(words[1]);
        }
    }
    return answer;
}

PrologAnswer run_task_prolog(const std::string& prolog, sys::Environment environment) try {
    environment["SLURM_SCRIPT_CONTEXT"] = "prolog_task";
    const auto [process, status, output] =
        sys::run_and_capture({prolog, {prolog}, environment, {-1, sys::captured, -1}});
    killpg(process, SIGKILL); // what it starts in the background is running already
    return read_prolog_answer(output, status != 0);
} catch (const sys::Error&) {
    return {.has_failed = true};
}

} // namespace sandbox
