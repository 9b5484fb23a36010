#pragma once

#include "policy/config/config.hpp"
#include "policy/plan/plan.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

// An invented machine, on which alice has a project.
class FakeHost final : public host::Host {
public:
    static constexpr const char* project = "/home/alice/project";
    static constexpr const char* user_file = "/home/alice/.config/agent-sandbox/sandbox.toml";
    static constexpr const char* admin_file = "/etc/agent-sandbox/sandbox.toml";

    FakeHost() {
        account = {1000, 1000, "alice", "Alice", "/home/alice", "/bin/bash"};
        environment = {{"HOME", account.home}, {"PATH", "/usr/bin"}};
        kernel_release = "6.1.0";
        admin_directory = "/etc/agent-sandbox";
        for (const char* path :
             {project, "/home/alice/.ssh", "/usr/bin", "/tmp", "/dev/shm", "/dev/pts", "/data"})
            add_directory(path);
        add_file("/etc/passwd", "root:x:0:0::/root:/bin/sh\nbob:x:1001:1001::/home/bob:/bin/sh\n");
        for (const char* agent : {"claude", "codex", "gemini"})
            add_file(sys::cat("/usr/share/agents/", agent, ".toml"), "");
    }

    void add_directory(const std::string& path) { add(path, {host::FileType::directory}); }
    void add_link(const std::string& path, const std::string& target) {
        add(path, {host::FileType::link, target});
    }
    void add_device(const std::string& path) { add(path, {host::FileType::device}); }
    void add_socket(const std::string& path) { add(path, {host::FileType::other}); }
    void add_program(const std::string& path) { add(path, {.type = host::FileType::file, .mode = 0755}); }
    void add_slurm(const std::string& directory) {
        for (const char* command : {"sbatch", "srun", "salloc", "scontrol"})
            add_program(sys::under(directory, command));
    }
    void add_file(const std::string& path, const std::string& content) {
        add(path, {host::FileType::file});
        contents_[path] = content;
    }

    [[nodiscard]] host::Entry inspect(const std::string& path) const override {
        return entries_.contains(path) ? entries_.at(path) : host::Entry{};
    }
    [[nodiscard]] std::optional<std::string> read(const std::string& path, size_t /*limit*/) const override {
        const auto found = contents_.find(resolve(path).path);
        return found == contents_.end() ? std::nullopt : std::optional(found->second);
    }
    [[nodiscard]] std::string read_exact(const std::string& path, size_t /*limit*/) const override {
        return contents_.at(path);
    }
    [[nodiscard]] sys::Strings list(const std::string& path) const override {
        sys::Strings names;
        for (const auto& [other, entry] : entries_)
            if (other != "/" && sys::parent(other) == path) names.push_back(sys::leaf(other));
        return names;
    }
    [[nodiscard]] bool can_write(const std::string& path) const override {
        return sys::within_any(path, {account.home, "/data", "/tmp"});
    }

    [[nodiscard]] std::vector<sys::IpAddress> addresses() const override {
        return {sys::ip("127.0.0.1"), sys::ip("10.9.9.9")};
    }

    policy::Session load() { return policy::load_session(*this, installation_, {project, "", {}}, warnings); }
    policy::Plan plan(const policy::PlanInputs& inputs = {}) {
        return policy::make_plan(load(), *this, installation_, inputs);
    }

    sys::Strings warnings;

private:
    void add(const std::string& path, host::Entry entry) {
        if (path != "/") add_directory(sys::parent(path));
        entry.owner = can_write(path) ? account.uid : 0;
        entries_[path] = entry;
    }

    host::Installation installation_{"/usr/bin/agent-sandbox", "/usr/libexec/agent-sandbox",
                                     "/usr/share/agents"};
    std::map<std::string, host::Entry> entries_;
    std::map<std::string, std::string> contents_;
};

inline bool can_see(const policy::Plan& plan, const std::string& path) {
    const policy::Mount* mount = plan.layout.mount_of(path);
    return mount != nullptr && (mount->shows_host() || mount->kind == policy::Mount::Kind::device);
}

inline bool can_change(const policy::Plan& plan, const std::string& path) {
    const policy::Mount* mount = plan.layout.mount_of(path);
    return mount != nullptr && mount->kind == policy::Mount::Kind::writable;
}
