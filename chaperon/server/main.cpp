// The chaperon: accepts the stubs' connections, and has each served by a process that serves no other
// meanwhile.
#include "audit/log.hpp"
#include "audit/recorder.hpp"
#include "chaperon/commands/salloc_helper.hpp"
#include "chaperon/server/request.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace chaperon {
namespace {

// Later ones wait their turn.
constexpr size_t max_processes = 1024;
// So many stay for further requests, which spares those a fork and its page faults.
constexpr size_t max_workers = 4;

class Dispatcher {
public:
    explicit Dispatcher(Context& context) : context_(context) {}

    // Until the supervisor ends.
    void run() {
        for (bool has_ended = false; !has_ended;) {
            std::vector<sys::Watch> watches{{policy::service_exit_socket, [&] { has_ended = !update(); }},
                                            {children_.get(), [this] { reap(); }}};
            for (auto& worker : workers_)
                watches.push_back({worker.socket.get(), [&worker] { mark_idle(worker); }});
            if (processes_ < max_processes)
                watches.push_back({policy::first_service_socket, [this] { accept(); }});
            sys::handle_first(watches);
        }
    }

private:
    struct Worker {
        sys::Fd socket; // it gets a connection on this, and says when it has served that
        bool busy = false;
    };

    // After a live grant. The workers have the old session, so each ends once it is idle. False at the end.
    bool update() {
        const auto message = sys::receive_message(policy::service_exit_socket);
        if (!message) return false;
        static_cast<policy::ChaperonConfig&>(context_) =
            sys::decode<policy::ChaperonConfig>(sys::content_of(message->fds.at(0)));
        workers_ = {};
        return true;
    }

    void reap() {
        sys::read_signal(children_.get());
        while (waitpid(-1, nullptr, WNOHANG) > 0) --processes_;
    }

    static void mark_idle(Worker& worker) {
        worker.busy = false;
        if (!sys::receive_message(worker.socket.get())) worker.socket.close();
    }

    void accept() {
        const sys::Fd connection = sys::accept_from(policy::first_service_socket);
        if (!connection) return;
        auto* worker = std::ranges::find(workers_, false, &Worker::busy);
        if (worker == workers_.end()) {
            start([&] { serve(context_, connection.get()); });
            return;
        }
        if (!worker->socket) {
            auto sockets = sys::socket_pair();
            worker->socket = std::move(sockets.first);
            start([&] {
                close(connection.get());
                run_worker(sockets.second.get());
            });
        }
        worker->busy = true;
        sys::send_message(worker->socket.get(), "", {connection.get()});
    }

    void run_worker(int socket) const {
        while (auto message = sys::receive_message(socket)) {
            serve(context_, message->fds.at(0).get());
            message.reset();
            sys::send_if_open(socket, true);
        }
    }

    void start(const std::function<void()>& work) {
        sys::fork_child([&] {
            close(policy::first_service_socket);
            close(policy::service_exit_socket);
            workers_ = {};
            work();
            return 0;
        });
        ++processes_;
    }

    Context& context_;
    sys::Fd children_ = sys::watch_signals(sys::signal_set({SIGCHLD}));
    std::array<Worker, max_workers> workers_;
    size_t processes_ = 0;
};

int listen() {
    umask(077);
    (void)std::signal(SIGPIPE, SIG_IGN);
    Context context = context_for(
        sys::decode<policy::ChaperonConfig>(sys::read_all(STDIN_FILENO, SIZE_MAX, "the service's config")));
    audit::use_recorder(policy::service_recorder);
    audit::open_log_when_needed(context.session, "chaperon");
    audit::start_log();
    Dispatcher(context).run();
    return 0;
}

} // namespace
} // namespace chaperon

int main(int argc, char** argv) {
    return sys::guarded([&] {
        return argc == 3 && argv[1] == chaperon::salloc_helper_argument
                   ? chaperon::run_salloc_helper(std::stoi(argv[2]))
                   : chaperon::listen();
    });
}
