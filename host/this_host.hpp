// The real Host: the machine that we run on, as our user sees it.
#pragma once

#include "host/host.hpp"
#include "sys/watchdog.hpp"

#include <mutex>
#include <unordered_map>

namespace host {

// Only the files of it. It caches what it has seen, so keep one only briefly.
class ThisFilesystem : public Host {
public:
    [[nodiscard]] Entry inspect(const std::string& path) const override;
    [[nodiscard]] std::optional<std::string> read(const std::string& path, size_t limit) const override;
    [[nodiscard]] std::string read_exact(const std::string& path, size_t limit) const override;
    [[nodiscard]] sys::Strings list(const std::string& path) const override;
    [[nodiscard]] std::map<std::string, FileType> list_types(const std::string& path) const override;
    [[nodiscard]] bool can_write(const std::string& path) const override;
    [[nodiscard]] std::vector<sys::IpAddress> addresses() const override { return sys::own_addresses(); }

private:
    virtual void touch(const std::string& /*what*/) const {}

    mutable std::unordered_map<std::string, Entry> seen_; // each look is a round trip on NFS
};

// Keep one only while loading and planning. It ends the process after 20 seconds without an answer, since a
// filesystem must then be hung.
class ThisHost final : public ThisFilesystem {
public:
    using Complaint = std::function<void(const std::string&)>;
    ThisHost(sys::Environment variables, Complaint on_hang);
    explicit ThisHost(sys::Environment variables = sys::current_environment());

private:
    void touch(const std::string& what) const override;

    mutable std::mutex mutex_;
    mutable std::string latest_ = "the name service";
    sys::Watchdog watchdog_;
};

} // namespace host
