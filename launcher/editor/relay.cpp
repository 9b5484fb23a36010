#include "launcher/editor/relay.hpp"

#include "launcher/editor/messages.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include <unistd.h>

namespace launcher {
namespace {

constexpr size_t max_line_size = size_t{32} << 20, most_warnings = 3, most_refusals = 64;

void for_each_line(int fd, const char* sender, const std::function<void(const std::string&)>& take) {
    std::string line;
    for (std::string bytes; sys::wait_readable({fd}) && !(bytes = sys::read_some(fd)).empty();) {
        std::string_view rest = bytes;
        for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1))
            take(std::exchange(line, {}).append(rest.substr(0, end)));
        line += rest;
        if (line.size() > max_line_size)
            sys::fail("a message from the ", sender, " is larger than the limit of ", max_line_size >> 20,
                      " MiB");
    }
    if (!line.empty()) take(line);
}

// Each direction has a thread, since either side may write without reading.
[[noreturn]] void relay(int agents_input, int agents_output) {
    (void)std::signal(SIGPIPE, SIG_IGN);
    std::mutex writing;
    const auto tell_agent = [&](const std::string& line) {
        const std::scoped_lock lock(writing);
        sys::error_of([&] { sys::write_all(agents_input, line); }); // it may have closed its stdin
    };
    const auto run = [](const auto& work) {
        if (const std::string error = sys::error_of(work); !error.empty())
            sys::report("the editor and the agent are no longer connected: " + error);
    };
    std::thread([&] {
        run([&] {
            for_each_line(STDIN_FILENO, "editor", [&](const auto& line) { tell_agent(for_agent(line)); });
        });
        const std::scoped_lock lock(writing);
        shutdown(agents_input, SHUT_WR);
    }).detach();
    // This too waits in a thread, since the agent may not read until it has written more.
    std::atomic<size_t> refusals = 0;
    const auto refuse = [&](const std::string& answer) {
        if (refusals >= most_refusals) return;
        ++refusals;
        std::thread([&, answer] {
            tell_agent(answer);
            --refusals;
        }).detach();
    };
    size_t warnings = 0;
    run([&] {
        for_each_line(agents_output, "agent", [&](const std::string& line) {
            const Judgement judgement = judge_agents_line(line);
            sys::write_all(STDOUT_FILENO, judgement.for_editor);
            if (!judgement.for_agent.empty()) refuse(judgement.for_agent);
            if (!judgement.problem.empty() && ++warnings <= most_warnings)
                sys::report("warning: a message from the agent was kept from the editor: " +
                            judgement.problem);
        });
    });
    _exit(0);
}

bool is_stdout_also_stderr() {
    const mode_t mode = sys::status_of(STDOUT_FILENO).st_mode;
    return (S_ISFIFO(mode) || S_ISSOCK(mode)) &&
           sys::identity_of(STDOUT_FILENO) == sys::identity_of(STDERR_FILENO);
}

} // namespace

EditorRelay::EditorRelay(const sys::Strings& command) : is_on(serves_editor(command)) {
    if (!is_on) return;
    if (isatty(STDOUT_FILENO) != 0 || is_stdout_also_stderr())
        sys::fail(command[0], " serves an editor, so its stdout must be neither a terminal nor joined with "
                              "stderr; use `ssh -T`, and no 2>&1");
    // They are sockets, because the end of a pipe would not come while any helper of the launch has a copy.
    auto input = sys::socket_pair();
    auto output = sys::socket_pair();
    sys::fork_child([&]() -> int {
        input.first.close();
        output.first.close();
        sys::rename_process("editor-relay");
        relay(input.second.get(), output.second.get());
    });
    sys::check(dup2(input.first.get(), STDIN_FILENO), "cannot relay stdin");
    sys::check(dup2(output.first.get(), STDOUT_FILENO), "cannot relay stdout");
}

EditorRelay::~EditorRelay() {
    if (!is_on) return;
    shutdown(STDOUT_FILENO, SHUT_WR);
    sys::error_of([] { sys::wait_readable({STDOUT_FILENO}); });
}

} // namespace launcher
