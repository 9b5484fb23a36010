#include "chaperon/stub/stub.hpp"

#include "chaperon/stub/interaction.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"
#include "sys/spawn.hpp"

#include <filesystem>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace chaperon {
namespace {

// A background command gets no stdin. The real client has no controlling terminal, so the kernel would let it
// read the foreground job's keys.
bool is_in_background() {
    const pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground >= 0 && foreground != getpgrp();
}

class Stub {
public:
    Stub(sys::Fd socket, const Request& request) : socket_(std::move(socket)), request_(request) {
        const sys::Fd nothing = is_in_background() ? sys::open_file("/dev/null", O_RDONLY) : sys::Fd();
        sys::send(socket_.get(), request,
                  {nothing ? nothing.get() : STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
    }

    [[noreturn]] void serve() {
        while (true) {
            const auto ready = sys::wait_readable({socket_.get(), signals_.get(), helper_.get()});
            if (ready == 1) pass_on(sys::read_signal(signals_.get()));
            if (ready == 2) read_helper();
            if (ready == 0) follow_instruction();
        }
    }

private:
    void follow_instruction() {
        std::vector<sys::Fd> fds;
        auto instruction = sys::receive<Instruction>(socket_.get(), "the chaperon", &fds);
        if (instruction.kind == Instruction::Kind::exit) {
            for (const auto& path : temporary_) unlink(path.c_str());
            sys::write_all(STDERR_FILENO, instruction.text);
            sys::exit_like(instruction.number);
        } else if (instruction.kind == Instruction::Kind::interact) {
            _exit(run_control_lines(instruction.command));
        } else if (instruction.kind == Instruction::Kind::remove_at_exit) {
            temporary_.push_back(instruction.text);
        } else if (instruction.kind == Instruction::Kind::relay) {
            signals_ = sys::watch_signals(sys::signal_set({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                                           SIGALRM, SIGWINCH, SIGTSTP, SIGCONT, SIGCHLD}));
        } else if (instruction.kind == Instruction::Kind::run_command) {
            helper_ = std::move(fds.at(0));
            salloc_ = std::move(instruction);
        } else {
            answer(instruction);
        }
    }

    void answer(const Instruction& instruction) const {
        Answer answer;
        std::vector<sys::Fd> fds;
        try {
            if (instruction.kind == Instruction::Kind::open) {
                fds.push_back(sys::open_file(instruction.text, instruction.number, 0666));
            } else if (instruction.kind == Instruction::Kind::make_directories) {
                sys::make_directories(instruction.text, 0755);
            } else if (instruction.kind == Instruction::Kind::write_program) {
                unlink(instruction.text.c_str());
                sys::create_file(instruction.text, instruction.command.at(0), 0700);
            } else if (instruction.kind == Instruction::Kind::resolve) {
                std::error_code error;
                answer.text = std::filesystem::weakly_canonical(instruction.text, error);
                answer.error = error.value();
            } else {
                const sys::Fd file =
                    instruction.text.empty() ? sys::Fd() : sys::open_file(instruction.text, O_RDONLY);
                answer.text =
                    sys::read_all(file ? file.get() : STDIN_FILENO, max_file_size, instruction.text);
            }
        } catch (const sys::Error& error) {
            answer.error = error.code() == 0 ? EFBIG : error.code();
        }
        sys::send(socket_.get(), answer, sys::numbers_of(fds));
    }

    // A peer may have closed, while the chaperon's last instruction is on its way.
    void pass_on(int signal) {
        if (signal == SIGCHLD) {
            if (int status = 0; child_ > 0 && waitpid(child_, &status, WNOHANG) == child_) {
                child_ = 0;
                if (helper_) sys::send_if_open(helper_.get(), status);
            }
        } else if (signal == SIGTSTP) {
            if (child_ == 0) sys::send_if_open(socket_.get(), SIGSTOP);
            sys::raise_default(signal);
            sys::send_if_open(socket_.get(),
                              SIGCONT); // also if we were not stopped after all, as in an orphaned group
        } else if (signal != 0 && signal != SIGCONT &&
                   (child_ == 0 || signal == SIGHUP || signal == SIGTERM)) {
            // While salloc's command runs, the keyboard's signals are for that.
            sys::send_if_open(socket_.get(), signal);
        }
    }

    // The salloc helper first sends the allocation's variables, and then each signal that salloc means for
    // the command.
    void read_helper() {
        const auto message = sys::receive_message(helper_.get());
        if (!message) {
            helper_.close();
        } else if (!salloc_.command.empty()) {
            child_ = sys::fork_child(
                [&] { return exec_salloc_command(sys::decode<sys::Environment>(message->bytes)); });
            salloc_ = {};
        } else if (child_ > 0) {
            kill(child_, sys::decode<int>(message->bytes));
        }
    }

    [[nodiscard]] int exec_salloc_command(sys::Environment environment) const {
        environment["SLURM_SUBMIT_DIR"] = request_.directory;
        environment.merge(sys::current_environment());
        sys::reset_signals();
        sys::check(chdir(salloc_.text.c_str()), "cannot enter ", salloc_.text);
        sys::execute(salloc_.command, environment);
        sys::report(sys::cat("_fork_command: Unable to find command \"", salloc_.command[0], "\""),
                    "salloc: error");
        return 1;
    }

    sys::Fd socket_, signals_, helper_;
    const Request& request_;
    Instruction salloc_;
    sys::Strings temporary_;
    pid_t child_ = 0;
};

} // namespace

Request describe_request(const std::string& command, sys::Strings arguments) {
    const std::string directory = sys::read_link("/proc/self/cwd").value_or("/");
    Request request{command, std::move(arguments), directory, sys::current_environment(), umask(0), {}};
    umask(request.umask);
    for (int resource = 0; resource <= RLIMIT_AS; ++resource)
        if (rlimit limit{}; getrlimit(resource, &limit) == 0) request.soft_limits[resource] = limit.rlim_cur;
    return request;
}

void run_stub(sys::Fd socket, const Request& request) { Stub(std::move(socket), request).serve(); }

} // namespace chaperon
