// The limit on how often one sandbox runs a real Slurm command. The chaperon makes it before it forks.
#pragma once

#include "policy/model/policy.hpp"
#include "sys/process.hpp"

#include <atomic>
#include <chrono>

namespace chaperon {

class RateLimiter {
public:
    explicit RateLimiter(const policy::Policy& policy)
        : per_minute_(policy.number("slurm_requests_per_minute")) {}

    // Reserves a time for the next command, and returns how long it must wait for that.
    [[nodiscard]] std::chrono::milliseconds take_turn() const;

private:
    struct Calls {
        std::atomic<unsigned long> count;
        std::array<std::atomic<unsigned long>, 100'000> starts; // of the latest ones
    };

    size_t per_minute_;
    std::shared_ptr<Calls> calls_ = sys::shared_memory<Calls>();
};

} // namespace chaperon
