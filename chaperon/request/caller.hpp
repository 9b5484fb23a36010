// A Caller is the stub at the other end of one request. The stub opens every file that the request names,
// inside its sandbox, unless the request is hand-typed; see typed_files.hpp.
#pragma once

#include "chaperon/request/known_jobs.hpp"
#include "chaperon/request/query_cache.hpp"
#include "chaperon/request/rate_limiter.hpp"
#include "chaperon/request/typed_files.hpp"
#include "policy/config/slurm_clients.hpp"
#include "policy/wire/service_config.hpp"
#include "slurm/site.hpp"
#include "sys/fd.hpp"

namespace chaperon {

// What holds for every request.
struct Context : policy::ChaperonConfig {
    sys::Account account;
    slurm::Site site;
    std::string project_hash;
    RateLimiter rate_limiter{session.policy};
    QueryCache query_cache{session.policy};
    KnownJobs known_jobs;
    sys::Fd federation = sys::memory_file("federation", ""); // what is_federated has learnt, for all requests
    // The user has typed the command outside any sandbox, so its command line and variables are trusted.
    bool by_hand = false;

    // Whether a user name or id, or each of a list of them, is the user's own.
    [[nodiscard]] bool is_self(const std::string& users) const;
};

Context context_for(policy::ChaperonConfig config);

class Caller {
public:
    // Receives the request.
    Caller(const Context& shared, int socket);
    // Another request, which the chaperon makes for ORIGINAL's stub.
    Caller(const Caller& original, Request other, std::vector<sys::Fd> streams)
        : context(original.context), request(std::move(other)), stdio(std::move(streams)),
          socket_(original.socket_) {}

    // Each throws a sys::Error with the errno if it cannot be done. A path from a directive is not TRUSTED.
    [[nodiscard]] std::string read(const std::string& path, bool trusted = true) const;
    [[nodiscard]] std::string resolve(const std::string& path) const;
    [[nodiscard]] sys::Fd open(const std::string& path, int flags) const;

    void make_parents(const std::string& path) const;
    void write_program(const std::string& path, const std::string& content) const;
    void instruct(const Instruction& instruction, const std::vector<int>& fds = {}) const;
    void print(std::string_view text) const;
    void print_error(std::string_view text) const;
    // One printable line in the form of the command's own, where KIND is "error" or "warning".
    [[nodiscard]] std::string message(std::string_view kind, std::string_view text) const;

    [[nodiscard]] std::string variable(std::string_view name) const {
        return sys::lookup(request.environment, name);
    }
    [[nodiscard]] int socket() const { return socket_; }

    [[nodiscard]] TypedFiles typed_files() const { return {context.session, context.layout}; }

    const Context& context;
    Request request;
    std::vector<sys::Fd> stdio;

private:
    std::string ask(const Instruction& question, std::vector<sys::Fd>* fds = nullptr) const;

    int socket_;
};

} // namespace chaperon
