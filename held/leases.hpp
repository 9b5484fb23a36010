// A lease is a file by which a sandbox tells all hosts that it may be writing the project, and which
// protected paths it has mounts on. Nothing says who has changed a file, so the leases decide whose change it
// could be.
//
//     leases/TOKEN       a Lease, which its guard keeps locked and fresh
//     leases/TOKEN-START the same, but empty, where the quota is full
//     ended/START-END    the time of a sandbox that has ended
#pragma once

#include "sys/fd.hpp"
#include "sys/text.hpp"

namespace held {

// In nanoseconds since 1970, by the clock of the project's file server.
struct Interval {
    std::uint64_t start = 0, end = UINT64_MAX;
};

// A stored format: append only.
struct Lease {
    std::string host;
    std::uint64_t start = 0;
    std::map<std::string, std::string> covered; // the lasting_identity of each mount point
};

class Leases {
public:
    // DIRECTORY is empty on a host that cannot write the store. Only this sandbox's lease is known then.
    Leases(std::string directory, std::string project)
        : directory_(std::move(directory)), project_(std::move(project)) {}

    void open(std::map<std::string, std::string> covered);
    // Call it at least every minute.
    void refresh() const;
    void close();
    // Ends the lease as if it had never been.
    void cancel();

    // By the clock of the project's file server.
    [[nodiscard]] std::uint64_t now() const;
    [[nodiscard]] int descriptor() const { return file_.get(); }
    [[nodiscard]] std::uint64_t start() const { return own_ ? own_->start : 0; }

    // Has the next questions read the leases again.
    void forget() {
        read_.reset();
        ended_.reset();
    }
    [[nodiscard]] bool are_any(bool with_own = true);
    // Whether each open lease has a mount on the file that is at PATH now.
    [[nodiscard]] bool all_cover(const std::string& path);
    [[nodiscard]] bool was_in_use_at(std::uint64_t time);
    [[nodiscard]] bool has_ended_one_at(std::uint64_t time);
    // Zero if no sandbox has ended yet.
    [[nodiscard]] std::uint64_t last_end();

    // Closes the leases of guards that were killed, as of soon after their last sign of life.
    void close_abandoned();

private:
    const std::map<std::string, Lease>& all();
    const std::map<std::string, Interval>& ended();
    void close(const std::string& name, Interval interval) const;

    std::string directory_, project_;
    std::string name_ = sys::random_token();
    std::optional<Lease> own_;
    sys::Fd file_;
    std::optional<std::map<std::string, Lease>> read_;
    std::optional<std::map<std::string, Interval>> ended_;
};

} // namespace held
