// The mounting of a copy into a sandbox that is running, for a protected path that had none at the start or
// has lost it. This only lets the sandbox see its version. It may have opened the real file before, so the
// path never counts as covered.
#pragma once

#include "sys/fd.hpp"

namespace held {

class LiveMounts {
public:
    // The sandbox's root, and then its user and mount namespaces if it has them.
    explicit LiveMounts(std::vector<sys::Fd> descriptors = {}) : descriptors_(std::move(descriptors)) {}

    // Whether the sandbox has the host's SOURCE at PATH.
    [[nodiscard]] bool shows(const std::string& path, const std::string& source) const;
    // False once the kernel has refused, as it does before Linux 5.2 and under the plugin.
    [[nodiscard]] bool are_possible() const { return descriptors_.size() == 3 && !has_failed_; }
    void mount(const std::string& source, const std::string& path);

private:
    std::vector<sys::Fd> descriptors_;
    bool has_failed_ = false;
};

} // namespace held
