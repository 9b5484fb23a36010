// Stands in for a browser inside a sandbox, and is not trusted. It shows the URL. If that is a login which
// ends on localhost, it has the gateway listen there; see gateway/listeners/login_callbacks.cpp.
#include "host/paths.hpp"
#include "sys/ip.hpp"
#include "sys/socket.hpp"

#include <fcntl.h>

namespace {

std::optional<std::uint16_t> callback_port(const std::string& url) {
    for (const auto& field : sys::split(sys::after(url, '?'), '&'))
        for (const std::string_view start :
             {"redirect_uri=http://localhost:", "redirect_uri=http://127.0.0.1:"})
            if (const std::string plain = sys::percent_decoded(field); plain.starts_with(start))
                return sys::to_port(sys::leading_digits(std::string_view(plain).substr(start.size())));
    return std::nullopt;
}

} // namespace

int main(int argc, char** argv) {
    // Agents hide what the browser prints, and some take its terminal away. The sandbox's own is the console.
    for (const char* path : {"/dev/console", "/dev/tty"})
        if (const sys::Fd terminal(open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC)); terminal)
            dup2(terminal.get(), STDERR_FILENO);
    return sys::guarded([&] {
        if (argc != 2) sys::fail("give one URL");
        const auto port = callback_port(argv[1]);
        // A sandbox without that socket shares the host's loopback.
        if (const std::string path = inside::find(inside::callback_socket);
            port && access(path.c_str(), F_OK) == 0) {
            const sys::Fd gateway = sys::connect_to(path, SOCK_STREAM);
            sys::write_all(gateway.get(), sys::cat(*port, "\r\n\r\n"));
            if (const std::string error = sys::read_all(gateway.get(), SIZE_MAX, "the answer");
                !error.empty())
                sys::fail("a browser cannot return the login: ", error);
        }
        sys::report(sys::cat("open this in your browser",
                             port ? sys::cat(", with port ", *port, " forwarded to this host") : "", ": ",
                             argv[1]));
    });
}
