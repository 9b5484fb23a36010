// Keeps one sandbox from flooding Slurm. The chaperon makes this before it forks, and its requests share it.
#pragma once

#include "chaperon/protocol.hpp"
#include "policy/model/policy.hpp"
#include "sys/fd.hpp"

#include <functional>
#include <memory>

namespace chaperon {

struct Outcome {
    Instruction instruction;
    std::string out, err;

    static auto fields(auto& self) { return std::tie(self.instruction, self.out, self.err); }
};

class RateLimiter {
public:
    explicit RateLimiter(const policy::Policy& policy);

    // How long the next real call must wait. It has that turn from now on.
    [[nodiscard]] std::chrono::milliseconds take_turn() const;

    [[nodiscard]] bool caches() const { return !slots_.empty(); }
    // What ANSWER gave lately for that KEY, or gives now. Those who ask meanwhile wait for it.
    [[nodiscard]] Outcome shared(const std::string& key, const std::function<Outcome()>& answer) const;
    void forget() const;

private:
    struct Board;
    size_t per_minute_;
    unsigned long lifetime_; // in milliseconds
    std::shared_ptr<Board> board_;
    std::vector<sys::Fd> slots_;
};

// What the answer to a request depends on; empty unless it only reads, and ends by itself.
std::string query_key(const Request& request);

} // namespace chaperon
