// The threads among which file operations are spread, since on a cluster each waits for a server.
#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <vector>

namespace snapshot {

using Deadline = std::chrono::steady_clock::time_point;

inline bool has_passed(Deadline deadline) { return std::chrono::steady_clock::now() > deadline; }

// Calls WORK with each index below COUNT, roughly in order, and throws what any call throws.
void in_parallel(size_t count, const auto& work) {
    constexpr size_t most_threads = 8;
    constexpr size_t least_share = 4;
    std::atomic<size_t> next = 0;
    const auto run = [&] {
        for (size_t index = next++; index < count; index = next++) work(index);
    };
    std::vector<std::future<void>> threads;
    // Where the limit on processes leaves no room for a thread, the work is done by this one.
    for (size_t started = 1; started < std::min(count / least_share, most_threads); ++started)
        threads.push_back(std::async(std::launch::async | std::launch::deferred, run));
    run();
    for (auto& thread : threads) thread.get();
}

} // namespace snapshot
