#include "chaperon/request/rate_limiter.hpp"

#include "sys/clock.hpp"

namespace chaperon {

std::chrono::milliseconds RateLimiter::take_turn() const {
    constexpr unsigned long minute = 60'000;
    if (per_minute_ == 0 || per_minute_ > calls_->starts.size()) return {};
    std::atomic<unsigned long>& slot = calls_->starts.at(calls_->count++ % per_minute_);
    // Add a minute to the clock, so that an unused slot (time 0) causes no wait just after boot.
    const unsigned long now = sys::steady_milliseconds() + minute;
    unsigned long earlier = slot;
    while (!slot.compare_exchange_weak(earlier, std::max(now, earlier + minute))) continue;
    return std::chrono::milliseconds(std::max(now, earlier + minute) - now);
}

} // namespace chaperon
