// The guard is a process beside each supervisor, which looks after the project's protected paths for as long
// as the sandbox runs. It outlives a supervisor that is killed, and takes a last look when the sandbox has
// ended.
#pragma once

#include "held/holding.hpp"
#include "sys/process.hpp"

namespace held {

// What the sandbox runs, which decides about its last search for repositories.
enum class Work : std::uint8_t { launch, batch_script, step };

class Guard {
public:
    // Brings the copies up to date, and starts the process.
    Guard(const policy::Session& session, const policy::Plan& plan, Work work);

    // Makes each protected path read-only that has turned out to have no copy.
    void adjust(policy::Layout& layout) const;
    // To be bound inside, for git's stub.
    [[nodiscard]] int socket() const { return socket_.get(); }
    // Call it once the sandbox is built. See LiveMounts for the DESCRIPTORS.
    void watch(pid_t keeper, const std::vector<int>& descriptors) const;
    // It becomes readable if the process is killed.
    [[nodiscard]] int watched() const { return child_.socket.get(); }
    // Call it when nothing runs in the sandbox any more. Returns warnings.
    sys::Strings finish();

    sys::Strings warnings; // of the start

private:
    void provide_copy(const policy::Mount& mount, const policy::Layout& layout);

    Holding holding_;

    sys::Strings without_copy_;
    sys::Fd socket_;
    sys::Child child_;
};

// The guard's process. It returns an exit status.
int serve(Holding& holding, const policy::Plan& plan, int supervisor, int listener, Work work);

} // namespace held
