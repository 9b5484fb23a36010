// The launcher runs this for the subcommands that oversee sessions, so that a launch need not load what they
// do.
//
//     overseer log|ps|stop SESSION PROJECT USER [json] [follow] [denied]
//     overseer summary SESSION START
#include "launcher/oversight/commands.hpp"
#include "sys/error.hpp"

#include <filesystem>

int main(int argc, char** argv) {
    return sys::guarded([&] {
        const sys::Strings words(argv + 1, argv + argc);
        if (words.size() == 3 && words[0] == "summary")
            return oversight::print_summary(words[1], std::stoul(words[2]));
        if (words.size() < 4) sys::fail("this program is for agent-sandbox's use only");
        const sys::Strings flags(words.begin() + 4, words.end());
        const oversight::Selection selection{
            words[1],
            words[2].empty() ? "" : std::filesystem::weakly_canonical(words[2]).string(),
            words[3],
            sys::contains(flags, "json"),
            sys::contains(flags, "follow"),
            sys::contains(flags, "denied")};
        if (words[0] == "log") return oversight::print_timeline(selection);
        return words[0] == "ps" ? oversight::print_running(selection) : oversight::stop(selection);
    });
}
