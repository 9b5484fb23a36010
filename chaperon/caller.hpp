#pragma once

#include "chaperon/known_jobs.hpp"
#include "chaperon/pace.hpp"
#include "policy/briefing.hpp"
#include "policy/slurm_site.hpp"
#include "sys/fd.hpp"

namespace chaperon {

// What holds for every request.
struct Context : policy::Briefing {
    sys::Account account;
    policy::SlurmSite site;
    std::string project_hash;
    std::unique_ptr<Pace> pace;
    KnownJobs known_jobs;

    // Whether a user name or id, or each of a list of them, is the user's own.
    [[nodiscard]] bool is_self(const std::string& users) const;
};

// The stub at the other end of one connection. Every file that a request names is opened by it, inside.
class Caller {
public:
    // Receives the request.
    Caller(const Context& shared, int socket);

    // Each throws a sys::Error with the errno if the stub cannot do it.
    [[nodiscard]] std::string read(const std::string& path) const;
    [[nodiscard]] std::string resolve(const std::string& path) const;
    [[nodiscard]] sys::Fd open(const std::string& path, int flags) const;

    void order(const Order& order, const std::vector<int>& fds = {}) const;
    void print(std::string_view text) const;
    void print_error(std::string_view text) const;

    [[nodiscard]] std::string variable(std::string_view name) const {
        return sys::lookup(request.environment, name);
    }
    [[nodiscard]] int socket() const { return socket_; }

    const Context& context;
    Request request;
    std::vector<sys::Fd> stdio;

private:
    std::string ask(const Order& question, std::vector<sys::Fd>* fds = nullptr) const;

    int socket_;
};

} // namespace chaperon
