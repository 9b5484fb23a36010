// git's settings as the user has made them: those outside any repository, and the project's as far as they
// are accepted. Nothing that a sandbox has written and the user has not reviewed is among them.
#pragma once

#include "policy/model/git_remote.hpp"
#include "policy/wire/service_config.hpp"

namespace git_proxy {

class UserConfig {
public:
    using Settings = std::vector<std::pair<std::string, std::string>>;

    explicit UserConfig(Settings settings) : settings_(std::move(settings)) {}
    static UserConfig read(const policy::GitProxyConfig& config);

    // The last value; empty if there is none.
    [[nodiscard]] std::string get(const std::string& name) const;
    // Whether git would go there to fetch from, or push to, one of the remotes. A submodule is only fetched.
    [[nodiscard]] bool has_remote(const policy::GitRemote& remote, bool pushes) const;

private:
    // By the longest prefix that a setting url.*.KEY has. None if none has one.
    [[nodiscard]] std::optional<std::string> rewritten(const std::string& url, const std::string& key) const;

    Settings settings_;
};

} // namespace git_proxy
