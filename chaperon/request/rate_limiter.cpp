#include "chaperon/request/rate_limiter.hpp"

#include "chaperon/options/keywords.hpp"
#include "chaperon/options/options.hpp"
#include "sys/clock.hpp"
#include "sys/file.hpp"
#include "sys/record.hpp"

#include <atomic>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

namespace chaperon {
namespace {

constexpr size_t slot_count = 16, max_cached_size = 4U << 20;
constexpr unsigned long minute = 60'000;

// An unused turn, which is 0, lies a minute back even just after booting.
unsigned long now() { return sys::steady_milliseconds() + minute; }

struct Cached {
    std::string key;
    unsigned long generation = 0, time = 0;
    Outcome outcome;

    static auto fields(auto& self) { return std::tie(self.key, self.generation, self.time, self.outcome); }
};

} // namespace

// Only the pages that are used take memory.
struct RateLimiter::Board {
    std::atomic<unsigned long> generation, calls;
    std::array<std::atomic<unsigned long>, 100'000> starts; // of the latest calls
};

RateLimiter::RateLimiter(const policy::Policy& policy)
    : per_minute_(policy.number("slurm_requests_per_minute")),
      lifetime_(static_cast<unsigned long>(policy.amount("slurm_cache_seconds") * 1000)) {
    void* memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) sys::fail_errno("cannot map memory");
    board_ = {static_cast<Board*>(memory), [](Board* board) { munmap(board, sizeof(Board)); }};
    while (lifetime_ > 0 && slots_.size() < slot_count) slots_.push_back(sys::memory_file("cache", ""));
}

std::chrono::milliseconds RateLimiter::take_turn() const {
    if (per_minute_ == 0 || per_minute_ > board_->starts.size()) return {};
    std::atomic<unsigned long>& slot = board_->starts.at(board_->calls++ % per_minute_);
    const unsigned long asked = now();
    unsigned long earlier = slot;
    while (!slot.compare_exchange_weak(earlier, std::max(asked, earlier + minute))) continue;
    return std::chrono::milliseconds(std::max(asked, earlier + minute) - asked);
}

Outcome RateLimiter::shared(const std::string& key, const std::function<Outcome()>& answer) const {
    // Opened anew, for a lock and a position of its own.
    const sys::Fd slot =
        sys::open_file(sys::fd_path(slots_.at(std::hash<std::string>()(key) % slots_.size()).get()), O_RDWR);
    flock(slot.get(), LOCK_EX);
    const unsigned long generation = board_->generation;
    try {
        auto cached = sys::decode<Cached>(sys::read_all(slot.get(), SIZE_MAX, "the cache"));
        if (cached.key == key && cached.generation == generation && now() < cached.time + lifetime_)
            return std::move(cached.outcome);
    } catch (const sys::Error&) {
        lseek(slot.get(), 0, SEEK_SET); // it is empty, or its writer was killed
    }
    Outcome outcome = answer();
    const std::string record = sys::encode(Cached{key, generation, now(), outcome});
    if (outcome.instruction.number == 0 && record.size() <= max_cached_size &&
        ftruncate(slot.get(), 0) == 0 && lseek(slot.get(), 0, SEEK_SET) == 0)
        sys::write_all(slot.get(), record);
    return outcome;
}

void RateLimiter::forget() const { ++board_->generation; }

std::string query_key(const Request& request) {
    if (!sys::contains(sys::words("squeue sinfo sacct sacctmgr sstat sprio sshare sdiag scontrol"),
                       request.command))
        return {};
    try {
        Options options(request.command);
        options.read_variables(request.environment);
        const sys::Strings operands = options.parse(request.arguments);
        const auto names_file = [](const std::string& word) { return word.find('/') != std::string::npos; };
        if (options.has("iterate") || (request.command == "scontrol" &&
                                       (operands.empty() || !match_keyword(operands[0], "sho[w] pin[g]") ||
                                        std::ranges::any_of(operands, names_file))))
            return {};
        sys::Strings parts{request.command, sys::encode(operands), sys::encode(options.variables())};
        for (const auto& option : options.all())
            parts.push_back(sys::cat(option.from_variable ? "$" : "", option.word()));
        return sys::encode(parts);
    } catch (const std::exception&) {
        return {}; // its handler will say what is wrong
    }
}

} // namespace chaperon
