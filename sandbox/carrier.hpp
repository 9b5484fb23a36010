// Agents replace their login files by renaming, which no mount of a single file survives. So the sandbox has
// a copy, and the supervisor carries changes both ways.
#pragma once

#include "policy/plan.hpp"
#include "sys/fd.hpp"

namespace sandbox {

class Carrier {
public:
    // ROOT is the sandbox's, in which nothing runs yet.
    Carrier(const std::vector<policy::Carried>& files, int root);

    // What to wait for before calling update().
    [[nodiscard]] int watched() const { return delay_ ? delay_.get() : changes_.get(); }
    void update();
    // Returns what could not be carried.
    sys::Strings finish();

private:
    struct File {
        policy::Carried rule;
        sys::Fd directory;        // inside
        std::string inside, host; // the stamps at which the two last agreed
        std::string seed = {};    // of a file with keys
        std::string unsaved = {}; // a login that could not be written yet
        std::string failure = {};
    };
    static void reconcile(File& file);
    static void save(File& file);
    static void carry_keys(const File& file);

    void watch();

    std::vector<File> files_;
    // Closing a descriptor with watches takes the kernel longer than all else that a brief launch does.
    sys::Fd delay_;
    sys::Fd changes_;
};

} // namespace sandbox
