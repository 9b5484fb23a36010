// What `verify` runs, inside and outside. It prints the backend, and then for each KIND:TARGET whether that
// worked.
#include "sys/environment.hpp"
#include "sys/file.hpp"
#include "sys/ip.hpp"
#include "sys/kernel.hpp"
#include "sys/socket.hpp"

#include <csignal>

#include <fcntl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

// A denied connection may be accepted and then reset, so only the server's greeting proves that it got
// through.
bool gets_greeting(const std::string& target) {
    const auto server = sys::host_and_port(target);
    return std::ranges::any_of(sys::look_up(server.host), [&](const sys::IpAddress& address) {
        sys::SocketAddress where(sys::IpEndpoint{address, server.port.value_or(0)});
        const sys::Fd socket = sys::ip_socket(address.family(), SOCK_STREAM);
        char greeting = 0;
        return (connect(socket.get(), where.get(), where.size) == 0 || errno == EINPROGRESS) &&
               sys::wait_readable({socket.get()}, std::chrono::seconds(2)) &&
               read(socket.get(), &greeting, 1) == 1;
    });
}

bool works(const std::string& kind, const std::string& target) try {
    if (kind == "read") return !sys::read_file(target).empty();
    if (kind == "write") return static_cast<bool>(sys::open_file(target, O_WRONLY));
    // The target is a file's identity, a space and its path. A copy of that file does not count.
    if (kind == "write-real")
        return sys::identity_of(sys::open_file(sys::after(target, ' '), O_WRONLY).get()) ==
               sys::before(target, ' ');
    if (kind == "chmod") return chmod(target.c_str(), 0600) == 0;
    if (kind == "stat") return access(target.c_str(), F_OK) == 0;
    if (kind == "variable") return sys::current_environment().contains(target);
    if (kind == "keyring")
        return syscall(SYS_keyctl, sys::kernel::get_keyring_id, sys::kernel::user_keyring, 0) >= 0;
    if (kind == "unix") return static_cast<bool>(sys::connect_to(target, SOCK_STREAM));
    if (kind == "signal") return kill(std::stoi(target), SIGURG) == 0;
    if (shmid_ds segment{}; kind == "segment") return shmctl(std::stoi(target), IPC_STAT, &segment) == 0;
    return kind == "tcp" && gets_greeting(target);
} catch (const sys::Error&) {
    return false;
}

} // namespace

int main(int argc, char** argv) {
    return sys::guarded([&] {
        std::string answer = "backend=" + sys::variable("SANDBOX_BACKEND");
        for (const std::string& attempt : sys::Strings(argv + 1, argv + argc)) {
            const size_t colon = attempt.find(':');
            answer += works(attempt.substr(0, colon), attempt.substr(colon + 1)) ? " worked" : " failed";
        }
        sys::write_all(STDOUT_FILENO, answer + "\n");
    });
}
