// A channel joins a chat service to an agent. It is two processes: the runner, and its confined child, the
// bridge.
//
//     channel                                       runs one, with its config on stdin
//     channel launch PARENT DIRECTORY COMMAND...    for the runner
#include "channel/bridge/bridge.hpp"
#include "channel/bridge/confinement.hpp"
#include "channel/bridge/service.hpp"
#include "channel/runner/runner.hpp"
#include "policy/config/layer.hpp"
#include "slurm/tag.hpp"
#include "sys/background_command.hpp"
#include "sys/file.hpp"
#include "sys/privilege.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <csignal>

#include <fcntl.h>
#include <sys/prctl.h>

namespace channel {
namespace {

// A command's stderr is not shown, since that may hold the token too.
std::string read_token(const policy::ChannelConfig& config) {
    const policy::Channel& channel = config.session.channel;
    return sys::with_context(channel.name(), [&] {
        std::string text;
        if (channel.source == policy::Credential::Source::file) {
            text = sys::read_regular(sys::open_file(channel.from, O_PATH), 4096, channel.from);
        } else {
            sys::BackgroundCommand command({"/bin/sh", "-c", channel.from}, config.source_environment);
            if (!command.succeeds(std::chrono::seconds(60)))
                sys::fail("its command failed; it has 60 seconds, and no terminal");
            text = command.output();
        }
        std::string token(sys::trim(policy::plain_text(text, "the token")));
        if (token.empty() || !sys::is_made_of(token, ":-"))
            sys::fail("it must be the token alone, like 123456:ABC-def");
        return token;
    });
}

// Two channels of one bot would take each other's messages. Such a lock works over NFS.
void lock_bot(const std::string& directory) {
    sys::Fd file = sys::open_file(directory + "/lock", O_RDWR | O_CREAT, 0600);
    struct flock whole{};
    whole.l_type = F_WRLCK;
    if (fcntl(file.get(), F_OFD_SETLK, &whole) < 0) {
        if (errno != EAGAIN && errno != EACCES) sys::fail_errno("cannot lock ", directory);
        sys::fail("this bot has a channel already; send it /stop, or make another bot for this project");
    }
    file.release(); // so that the lock lasts as long as this process
}

int run_bridge(const policy::ChannelConfig& config, const ServiceUrl& url, const std::string& token,
               const std::string& state_file, const Lanes& lanes) {
    sys::check(prctl(PR_SET_PDEATHSIG, SIGKILL), "cannot tie the bridge to its runner");
    sys::rename_process("channel-bridge");
    sys::forbid_tracing();
    sys::close_others({lanes.local, lanes.network, lanes.commands});
    const std::string stored = access(state_file.c_str(), F_OK) == 0 ? sys::read_file(state_file) : "";
    Service service(url, lanes.network, config.source_environment);
    Lane local(lanes.local);
    Lane commands(lanes.commands);
    confine_bridge();

    const auto chat = make_telegram(std::bind_front(&Service::post, &service), token);
    const policy::Channel& channel = config.session.channel;
    std::optional<Bridge> bridge;
    if (channel.allowed_users.empty()) {
        gateway::start(report_senders(*chat, channel.origin));
    } else {
        bridge
            .emplace(config, *chat, local, commands,
                     sys::with_context(state_file, [&] { return State::from(stored); }))
            .start();
        sys::report(sys::cat("the channel for ", config.session.project, " is open to ",
                             sys::join(channel.allowed_users, ", "), "; /help lists its commands"));
    }
    gateway::run();
    return sys::failure_status;
}

[[noreturn]] void run_channel() {
    (void)std::signal(SIGPIPE, SIG_IGN);
    sys::forbid_core_dumps();
    const auto config =
        sys::decode<policy::ChannelConfig>(sys::read_all(STDIN_FILENO, SIZE_MAX, "the channel's config"));
    const std::string& named = config.session.channel.api_url;
    const ServiceUrl url(named.empty() ? telegram_url : named);
    check_service(config, url.destination);
    const std::string token = read_token(config);
    const std::string directory = sys::cat(config.session.state_directory, "/channels/",
                                           slurm::hash_project(url.authority + sys::before(token, ':')));
    sys::make_directories(directory, 0700);
    lock_bot(directory);
    const sys::Fd opened = sys::open_file(directory, O_PATH | O_DIRECTORY);
    const StateFile state{opened.get(), slurm::hash_project(config.session.project)};

    auto local = sys::socket_pair();
    auto network = sys::socket_pair();
    auto commands = sys::socket_pair();
    const pid_t bridge = sys::fork_child([&] {
        return run_bridge(config, url, token, directory + "/" + state.name,
                          {local.second.get(), network.second.get(), commands.second.get()});
    });
    for (auto* lane : {&local, &network, &commands}) lane->second.close();
    serve(config, url.destination, state, {local.first.get(), network.first.get(), commands.first.get()});
    const int status = sys::wait_for(bridge);
    if (!WIFEXITED(status)) sys::report("the channel has ended with " + sys::describe_status(status));
    _exit(WIFEXITED(status) ? WEXITSTATUS(status)
                            : sys::failure_status); // without waiting for the other threads
}

} // namespace
} // namespace channel

int main(int argc, char** argv) {
    return sys::guarded([&] {
        if (argc > 4) channel::become_launch({argv + 1, argv + argc});
        channel::run_channel();
    });
}
