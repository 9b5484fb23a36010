// Stands in for every Slurm command inside a sandbox.
#include "chaperon/stub/stub.hpp"
#include "host/installation.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"

#include <sys/socket.h>

int main(int argc, char** argv) {
    const std::string command = sys::leaf(argc > 0 ? argv[0] : "");
    try {
        sys::fill_closed_stdio();
        chaperon::Request request =
            chaperon::describe_request(command, {argv + std::min(argc, 1), argv + argc});
        // A job's sandbox has its own root, or none.
        if (const std::string root = inside::find(""); !root.empty()) {
            request.environment.erase(inside::root_variable);
            for (auto& [name, value] : request.environment) value = sys::replace_all(value, root, "");
            for (auto& word : request.arguments) word = sys::replace_all(word, root, "");
        }
        chaperon::run_stub(sys::connect_to(inside::find(inside::chaperon_socket), SOCK_STREAM), request);
    } catch (const std::exception& error) {
        sys::report(error.what(), command + ": error: agent-sandbox");
        return 1;
    }
}
