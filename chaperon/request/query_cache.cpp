#include "chaperon/request/query_cache.hpp"

#include "chaperon/options/keywords.hpp"
#include "chaperon/options/options.hpp"
#include "sys/clock.hpp"
#include "sys/file.hpp"
#include "sys/record.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace chaperon {
namespace {

constexpr size_t slot_count = 16, max_cached_size = 4U << 20;

struct Cached {
    std::string key;
    unsigned long generation = 0, time = 0;
    Outcome outcome;
};

} // namespace

QueryCache::QueryCache(const policy::Policy& policy)
    : lifetime_(static_cast<unsigned long>(policy.amount("slurm_cache_seconds") * 1000)) {
    while (lifetime_ > 0 && slots_.size() < slot_count) slots_.push_back(sys::memory_file("cache", ""));
}

Outcome QueryCache::get(const std::string& key, const std::function<Outcome()>& answer) const {
    // Opened anew, for a lock and a position of its own.
    const sys::Fd slot =
        sys::open_file(sys::fd_path(slots_.at(std::hash<std::string>()(key) % slots_.size()).get()), O_RDWR);
    flock(slot.get(), LOCK_EX);
    const unsigned long generation = *generation_;
    try {
        auto cached = sys::decode<Cached>(sys::read_all(slot.get(), SIZE_MAX, "the cache"));
        if (cached.key == key && cached.generation == generation &&
            sys::steady_milliseconds() < cached.time + lifetime_)
            return std::move(cached.outcome);
    } catch (const sys::Error&) {
        lseek(slot.get(), 0, SEEK_SET); // it is empty, or its writer was killed
    }
    Outcome outcome = answer();
    const std::string record = sys::encode(Cached{key, generation, sys::steady_milliseconds(), outcome});
    if (outcome.instruction.number == 0 && record.size() <= max_cached_size &&
        ftruncate(slot.get(), 0) == 0 && lseek(slot.get(), 0, SEEK_SET) == 0)
        sys::write_all(slot.get(), record);
    return outcome;
}

std::string query_key(const Request& request) {
    if (!sys::is_one_of(request.command, "squeue sinfo sacct sacctmgr sstat sprio sshare sdiag scontrol"))
        return {};
    try {
        Options options(request.command);
        options.read_variables(request.environment);
        const sys::Strings operands = options.parse(request.arguments);
        const auto names_file = [](const std::string& word) { return sys::includes(word, '/'); };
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
