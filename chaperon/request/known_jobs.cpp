#include "chaperon/request/known_jobs.hpp"

#include "sys/clock.hpp"
#include "sys/record.hpp"

#include <unistd.h>

namespace chaperon {
namespace {

constexpr size_t slot_size = 512, slot_count = 8192;
// Slurm gives an id to another job only after millions of others, or when the admin has cleared its state.
constexpr std::chrono::seconds lifetime{600};

struct Note {
    unsigned long time = 0, id = 0, leader = 0;
    std::string tag, name, array_index;
};

off_t place_of(unsigned long id) { return static_cast<off_t>(id % slot_count * slot_size); }

} // namespace

// There is no lock. The hash lets a reader discard a slot that two writers have mixed up.
void KnownJobs::remember(const KnownJob& job) const {
    if (!job.tag) return;
    const std::string note = sys::encode(Note{sys::steady_milliseconds(), job.id, job.leader,
                                              slurm::write_tag(*job.tag), job.name, job.array_index});
    std::string bytes = sys::encode(note) + sys::encode(std::hash<std::string>()(note));
    if (bytes.size() > slot_size) return;
    bytes.resize(slot_size);
    [[maybe_unused]] const auto written = pwrite(slots_.get(), bytes.data(), bytes.size(), place_of(job.id));
}

std::optional<KnownJob> KnownJobs::recall(unsigned long id) const {
    std::string bytes(slot_size, '\0');
    if (pread(slots_.get(), bytes.data(), bytes.size(), place_of(id)) <= 0 || bytes[0] == '\0')
        return std::nullopt;
    try {
        std::string_view rest = bytes;
        const std::string text(sys::take_netstring(rest));
        const auto note = sys::decode<Note>(text);
        if (sys::to_number(sys::take_netstring(rest)) != std::hash<std::string>()(text) || note.id != id ||
            std::chrono::milliseconds(sys::steady_milliseconds() - note.time) > lifetime)
            return std::nullopt;
        return KnownJob{id, note.leader, slurm::read_tag(note.tag), note.name, note.array_index};
    } catch (const sys::Error&) {
        return std::nullopt;
    }
}

} // namespace chaperon
