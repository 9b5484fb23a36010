#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/salloc_helper.hpp"
#include "chaperon/commands/submission.hpp"
#include "host/installation.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"

namespace chaperon {

int salloc(const Caller& caller) {
    sys::Strings command = caller.request.arguments;
    std::vector<Options> components;
    do {
        components.push_back(ambient_options(caller));
        components.back().add(take_options(caller, command));
    } while (take_separator(command));

    const bool holds =
        std::ranges::none_of(components, [](const Options& options) { return options.has("no-shell"); });

    if (command.empty())
        command = {caller.variable("SHELL").empty() ? caller.context.account.shell
                                                    : caller.variable("SHELL")};

    Submission submission(caller);
    submission.client.program.soft_limits = {}; // its tasks take theirs from srun
    const std::string directory = submission.directory_of(components[0]);
    for (const auto& options : components) submission.add_component(options, directory, {});
    caller.instruct({Instruction::Kind::relay});
    submission.client.ends_by_itself = holds;
    if (holds) {
        auto [helpers, stubs] = sys::socket_pair();
        caller.instruct({Instruction::Kind::run_command, directory, 0, command}, {stubs.get()});
        const std::string socket = std::to_string(submission.client.pass(std::move(helpers)));
        submission.client.add({host::own_program("chaperon"), std::string(salloc_helper_argument), socket});
    }
    return submission.run();
}

} // namespace chaperon
