#include "policy/model/credential.hpp"

#include "policy/model/network_rule.hpp"
#include "sys/environment.hpp"
#include "sys/error.hpp"

namespace policy {

using Source = Credential::Source;

bool Credential::is_for(const std::string& name, std::uint16_t port) const {
    const std::string wanted = sys::cat(name, ":", port);
    return std::ranges::any_of(hosts, [&](const std::string& host) {
        return host.starts_with('*') ? wanted.ends_with(host.substr(1)) : wanted == host;
    });
}

std::string Credential::name() const {
    return sys::cat("the credential $", variables.at(0), " (", origin, ")");
}

std::string checked_host(const std::string& text) {
    const auto parts = sys::host_and_port(text);
    const std::string host = plain_name(parts.host);
    const std::string name = host.substr(host.starts_with("*.") ? 2 : 0);
    const auto is_label = [](const std::string& label) {
        return !label.empty() && sys::is_made_of(label, "-");
    };
    if (name.empty() || !std::ranges::all_of(sys::split(name, '.'), is_label) ||
        sys::IpAddress::parse(name) || (host != name && !sys::includes(name, '.')))
        sys::fail("\"", text,
                  "\" must be a name like api.example.org or *.example.org, with a port if that is not 443");
    return sys::cat(host, ":", parts.port.value_or(443));
}

void check_credential(const Credential& credential) {
    if (credential.hosts.empty() || credential.variables.empty())
        sys::fail("it needs hosts and env, or a preset");
    for (const auto& host : credential.hosts) checked_host(host);
    for (const auto& name : credential.variables)
        if (!sys::is_variable_name(name)) sys::fail("\"", name, "\" is no name of a variable");
    if (credential.source == Source::command && sys::trim(credential.from).empty())
        sys::fail("from_command is empty");
    if ((credential.source == Source::file || credential.source == Source::oauth) &&
        !credential.from.starts_with('/'))
        sys::fail(credential.source == Source::file ? "from_file" : "oauth.token_file",
                  " must be an absolute path, or start with ~");
    if (const std::string& url = credential.oauth.token_url;
        credential.source == Source::oauth &&
        (!url.starts_with("https://") || url.find_first_of(" @") != std::string::npos ||
         sys::printable(url) != url))
        sys::fail("oauth.token_url must be an https:// URL, without a password");
}

} // namespace policy
