// `agent-sandbox enter`. The command gets a terminal of its own, or pipes, and never the user's descriptors:
// the agent could keep those, and read what the user types later.
#include "launcher/editor/relay.hpp"
#include "launcher/live/commands.hpp"
#include "launcher/live/sessions.hpp"
#include "sandbox/granter/visits.hpp"
#include "sys/file.hpp"
#include "sys/signals.hpp"

#include <csignal>
#include <thread>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

namespace launcher {
namespace {

// Returns false at the end, or when the other side has gone.
bool copy_some(int from, int to) {
    const std::string bytes = sys::read_some(from);
    return !bytes.empty() && sys::error_of([&] { sys::write_all(to, bytes); }).empty();
}

// The user's terminal passes all keys on for as long as this lives.
class RawTerminal {
public:
    explicit RawTerminal(int master) : master_(master) {
        tcgetattr(STDIN_FILENO, &saved_);
        tcsetattr(master, TCSANOW, &saved_);
        copy_size();
        termios raw = saved_;
        cfmakeraw(&raw);
        tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
    }
    RawTerminal(const RawTerminal&) = delete;
    RawTerminal& operator=(const RawTerminal&) = delete;
    // The terminal's replies to the sandbox's escape sequences must not reach the user's shell.
    ~RawTerminal() { tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_); }

    void copy_size() const {
        if (winsize size{}; ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0) ioctl(master_, TIOCSWINSZ, &size);
    }

private:
    int master_;
    termios saved_{};
};

sys::Fd connect_to_session(const Arguments& arguments) {
    const Sessions sessions;
    const mailbox::Presence* launch = sessions.find(sessions.choose(arguments));
    if (launch == nullptr || !launch->job.empty())
        sys::fail("no session is running in this project; name one with --session, or look into a job with "
                  "`srun --jobid ID --overlap`");
    if (launch->host != sys::host_name())
        sys::fail("session ", launch->info.session, " runs on ", launch->host, "; enter it from there");
    return sandbox::connect_for_entry(sessions.mailbox, launch->info.session);
}

sandbox::EntryReply await_reply(const sys::Fd& granter, std::vector<sys::Fd>* fds = nullptr) {
    auto reply = sys::receive<sandbox::EntryReply>(granter.get(), "the session", fds);
    if (!reply.error.empty()) sys::fail(reply.error);
    return reply;
}

// OUTPUTS are by the descriptor that each goes to. Returns the wait status.
int relay(const sys::Fd& granter, std::map<int, sys::Fd>& outputs, const sys::Fd& signals,
          const RawTerminal* terminal) {
    std::optional<int> status;
    std::optional<std::chrono::steady_clock::time_point> deadline;
    bool has_ended = false;
    while (!deadline || (std::chrono::steady_clock::now() < *deadline &&
                         std::ranges::any_of(outputs, [](const auto& it) { return bool(it.second); }))) {
        std::vector<sys::Watch> watches{{signals.get(), [&] {
                                             const int signal = sys::read_signal(signals.get());
                                             if (signal != SIGWINCH)
                                                 std::tie(status, deadline) =
                                                     std::pair(signal, std::chrono::steady_clock::now());
                                             else if (terminal != nullptr)
                                                 terminal->copy_size();
                                         }}};
        // What it has left in the background may keep its outputs open, so only what is in those is waited
        // for.
        if (!has_ended)
            watches.push_back({granter.get(), [&] {
                                   status = await_reply(granter).status;
                                   has_ended = true;
                                   deadline =
                                       std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
                               }});
        for (auto& output : outputs)
            watches.push_back({output.second.get(), [&] {
                                   const auto began = std::chrono::steady_clock::now();
                                   if (!copy_some(output.second.get(), output.first)) output.second.close();
                                   if (deadline) *deadline += std::chrono::steady_clock::now() - began;
                               }});
        sys::handle_first(watches, deadline);
    }
    return status.value_or(0);
}

int run_inside(const Arguments& arguments) {
    const EditorRelay editor(arguments.command);
    const sys::Fd granter = connect_to_session(arguments);
    const bool has_terminal = isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0;
    sandbox::Entry entry{arguments.command, sys::current_directory(), sys::variable("TERM"), {}};
    std::map<int, sys::Fd> ours;
    std::vector<sys::Fd> theirs;
    for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
        if (has_terminal && isatty(fd) != 0) continue;
        sys::Pipe pipe = sys::make_pipe();
        entry.piped.push_back(fd);
        ours[fd] = std::move(fd == STDIN_FILENO ? pipe.write : pipe.read);
        theirs.push_back(std::move(fd == STDIN_FILENO ? pipe.read : pipe.write));
    }
    sys::send(granter.get(), entry, sys::numbers_of(theirs));
    await_reply(granter, &theirs);

    (void)std::signal(SIGPIPE, SIG_IGN);
    const sys::Fd signals = sys::watch_signals(sys::signal_set({SIGWINCH, SIGINT, SIGQUIT, SIGTERM, SIGHUP}));
    std::optional<RawTerminal> terminal;
    if (has_terminal) {
        terminal.emplace(theirs.at(0).get());
        ours[STDIN_FILENO] = sys::duplicate(theirs[0].get());
        ours[STDOUT_FILENO] = std::move(theirs[0]);
    }
    sys::send(granter.get(), true);
    // In a thread, since the command may not be reading.
    std::thread([input = std::move(ours.extract(STDIN_FILENO).mapped())] {
        while (copy_some(STDIN_FILENO, input.get())) {
        }
    }).detach();
    return relay(granter, ours, signals, terminal ? &*terminal : nullptr);
}

} // namespace

int enter(const Arguments& arguments) { sys::exit_like(run_inside(arguments)); }

} // namespace launcher
