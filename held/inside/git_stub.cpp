// Stands in for git inside a sandbox, and is not trusted. It runs the real one with git-files.so, and tells
// the guard when a command begins and ends. See held/guard_process.cpp.
#include "host/paths.hpp"
#include "sys/environment.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <bit>
#include <csignal>

#include <sys/auxv.h>
#include <sys/prctl.h>

namespace {

constexpr std::chrono::seconds longest_wait{20};
// These use neither the index nor the files, nor do they change the config.
constexpr const char* readers = "--version version --exec-path help rev-parse rev-list cat-file for-each-ref "
                                "log show ls-tree merge-base var";

// By its path, the stub stands for the system's git. By its name, it stands for the next one on PATH.
std::string find_git() {
    const auto* own_path = std::bit_cast<const char*>(getauxval(AT_EXECFN));
    const bool is_on_path = sys::within(own_path, inside::programs);
    for (const auto& directory : is_on_path ? sys::split(sys::variable("PATH"), ':') : sys::Strings{}) {
        std::string path = sys::under(directory.empty() ? "." : directory, "git");
        if (sys::tidy(directory) == inside::programs || access(path.c_str(), X_OK) < 0) continue;
        if (!sys::is_same_file(path, std::string("/proc/self/exe"))) return path;
        break;
    }
    return inside::system_git;
}

int run_git(char** argv) {
    if (const std::string preload = sys::variable("LD_PRELOAD"); !sys::includes(preload, inside::git_library))
        setenv("LD_PRELOAD", sys::cat(preload, preload.empty() ? "" : ":", inside::git_library).c_str(), 1);
    std::string program = find_git();
    // git finds its other programs from this path.
    if (program != inside::system_git) argv[0] = program.data();
    execv(program.c_str(), argv);
    sys::report("git: command not found");
    return 127;
}

} // namespace

int main(int argc, char** argv) {
    return sys::guarded([&] {
        sys::Fd guard;
        if (argc > 1 && !sys::is_one_of(argv[1], readers))
            sys::error_of([&] { guard = sys::connect_to(inside::guard_socket, SOCK_STREAM); });
        if (!guard) return run_git(argv);
        if (char ready = 0; sys::wait_readable({guard.get()}, longest_wait))
            (void)!read(guard.get(), &ready, 1);
        const pid_t git = sys::fork_child([&] {
            prctl(PR_SET_PDEATHSIG, SIGTERM);
            return run_git(argv);
        });
        // The terminal sends these to git too.
        for (const int number : {SIGINT, SIGQUIT}) (void)signal(number, SIG_IGN);
        // A caller may wait for the end of git's input or output before it waits for us.
        sys::close_others({guard.get()});
        sys::silence_stdio();
        const int status = sys::wait_for(git);
        sys::shut_down_and_wait(guard.get(), longest_wait);
        sys::exit_like(status);
    });
}
