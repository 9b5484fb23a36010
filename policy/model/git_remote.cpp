#include "policy/model/git_remote.hpp"

#include "sys/error.hpp"
#include "sys/ip.hpp"

namespace policy {

bool is_ssh_url(const std::string& url) {
    if (const size_t scheme = url.find("://"); scheme != std::string::npos)
        return sys::is_one_of(url.substr(0, scheme), "ssh git+ssh ssh+git");
    return url.find(':') < url.find('/');
}

std::optional<GitRemote> GitRemote::parse(const std::string& url) {
    if (!is_ssh_url(url)) return std::nullopt;
    GitRemote remote{sys::before(url, ':'), "", sys::after(url, ':')};
    if (sys::includes(url, "://")) {
        const std::string rest = sys::percent_decoded(remote.path.substr(2));
        const std::string authority = sys::before(rest, '/');
        remote = {sys::before(authority, ':'),
                  sys::includes(authority, ':') ? sys::after(authority, ':') : "",
                  rest.substr(authority.size())};
    }
    if (remote.path.starts_with("/~")) remote.path.erase(0, 1);
    const auto is_word = [](const std::string& text, std::string_view marks) {
        return !text.empty() && text.size() < 1024 && text[0] != '-' && sys::is_made_of(text, marks);
    };
    if (!is_word(sys::before(remote.host, '@'), "-.") || !is_word(sys::after(remote.host, '@'), "-.") ||
        !is_word(remote.path, "-./~+@=,") || remote.path.starts_with("//") ||
        (!remote.port.empty() && !sys::to_port(remote.port)))
        return std::nullopt;
    return remote;
}

std::string GitRemote::url() const {
    return port.empty() ? sys::cat(host, ":", path)
                        : sys::cat("ssh://", host, ":", port, path.starts_with('/') ? "" : "/", path);
}

std::string rule_against(const Policy& policy, bool pushes) {
    const Value& value = policy.value("git_remotes");
    return value.text == "none" || (pushes && value.text == "fetch" && value.admin)
               ? sys::cat(reason_of("git_remotes", value), ", which is \"", value.text, "\"")
               : "";
}

bool is_listed(const Policy& policy, const GitRemote& remote, bool pushes) {
    const sys::Strings urls =
        sys::concat(policy.texts("git_push_urls"), pushes ? sys::Strings{} : policy.texts("git_fetch_urls"));
    return rule_against(policy, pushes).empty() &&
           std::ranges::any_of(urls, [&](const std::string& url) { return GitRemote::parse(url) == remote; });
}

} // namespace policy
