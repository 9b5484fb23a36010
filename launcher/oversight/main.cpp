// The launcher runs this for the subcommands that oversee sessions, so that a launch need not load what they
// do.
//
//     overseer log|ps|stop ENCODED_SELECTION
//     overseer summary SESSION START
//     overseer running PROJECT
#include "launcher/oversight/commands.hpp"
#include "sys/error.hpp"
#include "sys/record.hpp"

#include <filesystem>

int main(int argc, char** argv) {
    return sys::guarded([&] {
        const sys::Strings words(argv + 1, argv + argc);
        if (words.size() == 3 && words[0] == "summary")
            return oversight::print_summary(words[1], std::stoul(words[2]));
        if (words.size() != 2) sys::fail("this program is for agent-sandbox's use only");
        if (words[0] == "running") return oversight::print_running_jobs(words[1]);
        auto selection = sys::decode<oversight::Selection>(words[1]);
        if (!selection.project.empty())
            selection.project = std::filesystem::weakly_canonical(selection.project);
        if (selection.suggest) return oversight::print_suggestion(selection);
        if (words[0] == "log") return oversight::print_timeline(selection);
        return words[0] == "ps" ? oversight::print_running(selection) : oversight::stop(selection);
    });
}
