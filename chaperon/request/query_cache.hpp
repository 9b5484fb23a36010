// A cache by which identical queries of one sandbox share an answer. The chaperon makes it before it forks.
#pragma once

#include "chaperon/protocol.hpp"
#include "policy/model/policy.hpp"
#include "sys/process.hpp"

#include <atomic>
#include <functional>
#include <memory>

namespace chaperon {

struct Outcome {
    Instruction instruction;
    std::string out, err;
};

class QueryCache {
public:
    explicit QueryCache(const policy::Policy& policy);

    [[nodiscard]] bool is_enabled() const { return !slots_.empty(); }
    // What ANSWER gave lately for that KEY, or gives now. Those who ask meanwhile wait for it.
    [[nodiscard]] Outcome get(const std::string& key, const std::function<Outcome()>& answer) const;
    void clear() const { ++*generation_; }

private:
    unsigned long lifetime_; // in milliseconds
    std::shared_ptr<std::atomic<unsigned long>> generation_ =
        sys::shared_memory<std::atomic<unsigned long>>();
    std::vector<sys::Fd> slots_;
};

// What the answer to a request depends on; empty unless it only reads, and ends by itself.
std::string query_key(const Request& request);

} // namespace chaperon
