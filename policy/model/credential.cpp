#include "policy/model/credential.hpp"

#include "policy/model/network_rule.hpp"
#include "sys/environment.hpp"
#include "sys/error.hpp"

namespace policy {

using Source = Credential::Source;

namespace {

// A star matches within one name, and a last name of two stars matches all that is left.
bool matches_path(const std::string& pattern, const std::string& path) {
    const sys::Strings wanted = sys::split(pattern, '/');
    const sys::Strings names = sys::split(path, '/');
    for (size_t i = 0; i < wanted.size(); ++i) {
        if (wanted[i] == "**") return true;
        if (i == names.size() || !sys::glob_matches(wanted[i], names[i])) return false;
    }
    return names.size() == wanted.size();
}

// Servers differ in whether they decode a path, once or twice, before they resolve its dots.
bool has_one_reading(const std::string& path) {
    const std::string decoded = sys::percent_decoded(path);
    return decoded.find_first_of("\\;%#?") == std::string::npos && sys::printable(decoded) == decoded &&
           !sys::includes(decoded, "//") &&
           std::ranges::none_of(sys::split(decoded, '/'), [](const std::string& name) {
               return !name.empty() && name.find_first_not_of(". ") == std::string::npos;
           });
}

} // namespace

bool is_among(const std::string& server, const sys::Strings& hosts) {
    return std::ranges::any_of(hosts, [&](const std::string& host) {
        return host.starts_with('*') ? server.ends_with(host.substr(1)) && !server.starts_with(plain_scheme)
                                     : server == host;
    });
}

bool covers_request(const sys::Strings& requests, const std::string& method, const std::string& host,
                    const std::string& target) {
    const std::string path = sys::before(target, '?');
    const auto covers = [&](const std::string& entry) {
        const sys::Strings words = sys::words(entry);
        const std::string its_host = sys::before(words.at(1), '/');
        const std::string pattern = words[1].substr(its_host.size());
        return (words[0] == "*" || sys::upper(words[0]) == method) &&
               (its_host.empty() || plain_name(its_host) == host) && matches_path(pattern, path) &&
               matches_path(pattern, sys::percent_decoded(path));
    };
    return requests.empty() || (has_one_reading(path) && std::ranges::any_of(requests, covers));
}

void check_request(const std::string& text) {
    const sys::Strings words = sys::words(text);
    if (words.size() != 2 || (words[0] != "*" && !sys::is_made_of(words[0])) ||
        !sys::includes(words[1], '/') || words[1].find_first_of("?#%:") < words[1].find('/') ||
        words[1].find_first_of("?#%") != std::string::npos ||
        !sys::is_made_of(sys::before(words[1], '/'), ".-") ||
        (sys::includes(words[1], "**") && words[1].substr(words[1].find("**") - 1) != "/**"))
        sys::fail("\"", text,
                  "\" must be a method and a path without a query, like \"POST /repos/lab/tool/pulls\" or "
                  "\"GET api.example.org/data/**\"");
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
    for (const auto& host : credential.hosts)
        if (!credential.is_api_key() || !host.starts_with(plain_scheme)) checked_host(host);
    for (const auto& request : credential.requests) check_request(request);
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
