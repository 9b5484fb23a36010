// git-ssh. It runs inside a sandbox, and is not trusted. What the proxy does not do, it leaves to the
// sandbox's own ssh and ssh-keygen.
#include "git_proxy/protocol.hpp"
#include "host/paths.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"
#include "sys/spawn.hpp"

#include <sys/wait.h>

namespace git_proxy {
namespace {

Reply ask(const Request& request, const std::vector<int>& fds = {}) {
    const sys::Fd proxy = sys::connect_to(inside::find(inside::git_socket), SOCK_STREAM);
    sys::send(proxy.get(), request, fds);
    return sys::receive<Reply>(proxy.get(), "the git proxy");
}

int run(const sys::Strings& command) {
    return sys::wait_for(sys::fork_child([&] {
        errno = sys::execute(command, sys::current_environment());
        sys::fail_errno("cannot run ", command[0]);
        return 0;
    }));
}

// git gives: -Y sign -n git -f KEY FILE
int sign(const sys::Strings& arguments) {
    if (arguments.size() < 7 || arguments[1] != "sign" || arguments[3] != "git")
        return run(sys::concat({"ssh-keygen"}, arguments));
    const Reply reply = ask({Request::Kind::sign, sys::read_file(arguments.back())});
    if (reply.is_refused || reply.status != 0) sys::fail("cannot sign: ", sys::trim(reply.text));
    sys::create_file(arguments.back() + ".sig", reply.text, 0600);
    return 0;
}

// git gives: [OPTION...] [-p PORT] HOST "git-upload-pack 'PATH'"
std::optional<Request> request_in(const sys::Strings& arguments) {
    const sys::Strings command = sys::split(arguments.empty() ? "" : arguments.back(), '\'');
    if (arguments.size() < 2 || command.size() != 3 || !command[2].empty() ||
        !sys::is_one_of(sys::trim(command[0]), "git-upload-pack git-receive-pack"))
        return std::nullopt;
    const std::string& host = arguments[arguments.size() - 2];
    const std::string& path = command[1];
    const auto option = std::ranges::find(arguments, "-p");
    return Request{command[0].starts_with("git-upload") ? Request::Kind::fetch : Request::Kind::push,
                   option == arguments.end()
                       ? sys::cat(host, ":", path)
                       : sys::cat("ssh://", host, ":", option[1], path.starts_with('/') ? "" : "/", path),
                   sys::variable("GIT_PROTOCOL")};
}

// Without a key, ssh could only ask for a password, which must not be typed here.
bool has_own_key() {
    sys::Strings names;
    sys::error_of([&] { names = sys::list_directory(sys::variable("HOME") + "/.ssh"); });
    std::erase_if(names, [](const std::string& it) { return it.starts_with("known_hosts"); });
    return !names.empty() || !sys::variable("SSH_AUTH_SOCK").empty() ||
           !sys::variable("SANDBOX_SSH_COMMAND").empty() ||
           run({"sh", "-c", "git config core.sshCommand >/dev/null"}) == 0;
}

int connect(const sys::Strings& arguments) {
    Reply reply{true, 0, "only git's own fetch and push can use your SSH keys"};
    if (const auto request = request_in(arguments))
        reply = ask(*request, {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
    if (!reply.is_refused) return reply.status;
    constexpr const char* own_ssh =
        R"(eval "exec ${SANDBOX_SSH_COMMAND:-$(git config core.sshCommand || echo "${GIT_SSH:-ssh}")}" '"$@"')";
    const int status =
        has_own_key() ? run(sys::concat({"sh", "-c", own_ssh, "sh"}, arguments)) : W_EXITCODE(255, 0);
    if (status == W_EXITCODE(255, 0)) sys::report(reply.text);
    return status;
}

} // namespace
} // namespace git_proxy

int main(int argc, char** argv) {
    return sys::guarded([&] {
        const sys::Strings arguments(argv + 1, argv + argc);
        sys::exit_like(argc > 1 && arguments[0] == "-Y" ? git_proxy::sign(arguments)
                                                        : git_proxy::connect(arguments));
    });
}
