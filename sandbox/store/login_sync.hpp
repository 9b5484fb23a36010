// The copying of an agent's login files between a sandbox and the host. Agents replace those by renaming,
// which fails on a mounted file. So the sandbox has a copy, and the supervisor copies changes both ways.
// The copy has placeholders for the secrets that stay outside.
#pragma once

#include "policy/plan/plan.hpp"
#include "sys/fd.hpp"

#include <thread>

namespace sandbox {

class LoginSync {
public:
    // ROOT is the sandbox's, in which nothing runs yet.
    LoginSync(const std::vector<policy::SyncedFile>& files, int root);

    ~LoginSync() { stop(); }

    // What to wait for before calling start().
    [[nodiscard]] int watched() const { return delay_.get(); }
    // The work is done in a thread, since it waits whenever the home directory's server does.
    void start() noexcept;
    void stop() noexcept;
    // Returns a warning for each file that could not be saved.
    sys::Strings finish();

private:
    struct File {
        policy::SyncedFile rule;
        sys::Fd directory;        // inside
        std::string inside, host; // the stamps at which the two were last compared
        // What the two sides last had in common; of a file with keys, what the sandbox had at the start.
        std::optional<std::string> original = {};
        std::string failure = {};
    };
    static void update(File& file);
    static void reconcile(File& file, bool is_first);
    static void exchange(File& file, const std::optional<std::string>& host, bool is_first);
    static void save(File& file, const std::string& own, bool is_first);
    static void copy_keys_out(const File& file);

    void watch();
    void handle_events(bool all);

    std::vector<File> files_;
    // A timer that delays the inotify watches. Closing those takes the kernel longer than all else in a brief
    // launch.
    sys::Fd delay_;
    sys::Fd changes_;
    sys::Pipe stop_;
    std::thread thread_;
};

} // namespace sandbox
