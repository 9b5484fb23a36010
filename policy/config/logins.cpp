#include "policy/config/logins.hpp"

#include "policy/config/credentials.hpp"
#include "policy/model/api_keys.hpp"
#include "policy/model/network_rule.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <nlohmann/json.hpp>

namespace policy {
namespace {

constexpr size_t max_settings_size = size_t{1} << 20;

// The URL's server, as a credential names it. None if the gateway cannot stand in for that.
std::optional<std::string> server_of(const std::string& url) {
    const std::string scheme = sys::lower(url.substr(0, url.find("://")));
    if (!sys::is_one_of(scheme, "http https") || scheme.size() == url.size()) return std::nullopt;
    std::string authority = url.substr(scheme.size() + 3);
    authority.resize(std::min(authority.find_first_of("/?#"), authority.size()));
    authority.erase(0, authority.rfind('@') + 1);
    const auto [host, port] = sys::host_and_port(authority);
    const auto address = sys::IpAddress::parse(host);
    if (scheme == "http" && address)
        return sys::cat(plain_scheme, sys::IpEndpoint{*address, port.value_or(80)}.text());
    std::string name;
    if (sys::includes(host, '*') || !sys::error_of([&] { name = checked_host(authority); }).empty())
        return std::nullopt;
    return scheme == "https" ? name : sys::cat(plain_scheme, plain_name(host), ":", port.value_or(80));
}

// A setting that may be a provider's base URL. The first two are in lower case.
struct UrlSetting {
    std::string name;
    std::string context; // where it stands, and what stands beside it
    std::string url;
};

std::vector<UrlSetting> urls_in_json(const sys::Json& json) {
    std::vector<UrlSetting> found;
    const sys::Json members = json.flatten();
    for (const auto& member : members.items())
        if (const std::string value = policy::text_at(json, member.key()); value.starts_with("http"))
            found.push_back(
                {sys::lower(sys::leaf(member.key())),
                 sys::lower(member.key() +
                            sys::to_text(json[sys::Json::json_pointer(member.key()).parent_pointer()])),
                 value});
    return found;
}

// For TOML, YAML and files of variables.
std::vector<UrlSetting> urls_in_lines(const std::string& text) {
    std::vector<UrlSetting> found;
    sys::Strings sections(1);
    for (const auto& line : sys::lines(text)) {
        if (sys::trim(line).starts_with('[')) sections.emplace_back();
        sections.back() += sys::before(line, '#') + "\n";
    }
    for (const auto& section : sections)
        for (std::string line : sys::lines(section)) {
            std::ranges::replace_if(line, [](char c) { return sys::includes("\"'=", c); }, ' ');
            if (const sys::Strings words = sys::words(sys::replace_all(line, ": ", " "));
                words.size() == 2 && words[1].starts_with("http"))
                found.push_back(
                    {sys::replace_all(sys::lower(words[0]), "-", "_"), sys::lower(section), words[1]});
        }
    return found;
}

// By the name of the key's own variable for that, or as the URL of a provider that uses the key.
bool is_base_url_for(const UrlSetting& setting, const ApiKey& key, const std::string& variable) {
    const std::string provider = sys::lower(sys::before(key.variables, '_'));
    const auto names = [&](const std::string& word) { return sys::includes(setting.context, word); };
    if (sys::includes(sys::before(sys::before(setting.context, '\n'), '{'), "mcp")) return false;
    return sys::is_one_of(sys::upper(setting.name), key.url_variables) ||
           (provider == "openai" && setting.name == "chatgpt_base_url") ||
           (sys::is_one_of(setting.name, "base_url baseurl") &&
            (names(sys::lower(variable)) ||
             sys::includes(sys::before(setting.context, '{'), "/" + provider + "/") ||
             names("requires_" + provider + "_auth")));
}

class Logins {
public:
    Logins(Session& session, const host::Host& host)
        : session_(session), policy_(session.policy), host_(host) {}

    void add_api_key(const ApiKey& key, const std::string& variable) {
        Credential credential{
            .variables = {variable}, .from = variable, .in_url = key.in_url, .origin = api_key_origin};
        const std::string value = sys::lookup(host_.environment, variable);
        if (sys::trim(value).empty() || policy_.credential_in(variable) != nullptr ||
            rule_for_variable(policy_, variable, value).blocked || is_let_in(credential))
            return;
        for (const auto& name : sys::words(key.hosts)) credential.hosts.push_back(checked_host(name));
        if (key.in_url && !value_of("GOOGLE_GENAI_USE_VERTEXAI").empty())
            credential.hosts.push_back(checked_host("aiplatform.googleapis.com"));
        sys::Strings urls = urls_for(key);
        for (const auto& agent : session_.agents)
            if (sys::contains(agent.login_variables, variable))
                sys::append(urls, settings_urls(agent, key, variable));
        if (add_servers(credential.hosts, urls) && !credential.hosts.empty())
            policy_.credentials.push_back(std::move(credential));
    }

    void place_files(const Agent& agent, bool is_launched) {
        const auto is_its = [&](const Login& it) { return it.agent == agent.profile(); };
        const auto exists = [&](const Login& it) {
            return is_its(it) && host_.try_resolve(sys::under(session_.home, it.file)).is_file();
        };
        const bool is_used =
            is_launched || !agent.program.empty() || std::ranges::any_of(session_.logins, exists);
        sys::Strings servers;
        sys::Strings urls;
        for (const auto& variable : is_used ? agent.login_variables : sys::Strings{})
            if (const ApiKey* key = find_api_key(variable))
                sys::append(urls, sys::concat(urls_for(*key), settings_urls(agent, *key, variable)));
        if (!add_servers(servers, urls)) return;
        for (auto& login : session_.logins) {
            if (!is_its(login)) continue;
            login.place = is_used ? Login::Place::outside : Login::Place::unused;
            if (login.requests.empty()) sys::append(login.hosts, servers);
        }
    }

private:
    // As the sandbox will have it.
    [[nodiscard]] std::string value_of(const std::string& variable) const {
        std::string value = sys::lookup(host_.environment, variable);
        for (const auto& entry : policy_.texts("sandbox_env"))
            if (sys::before(entry, '=') == variable) value = sys::after(entry, '=');
        return value;
    }

    // The user has given the sandbox the key by name, or another value in its place.
    [[nodiscard]] bool is_let_in(const Credential& key) const {
        const auto sets_it = [&](const std::string& entry) {
            return sys::before(entry, '=') == key.from || reveals(key, host_.environment, entry);
        };
        const auto copies_it = [&](const std::string& name) {
            return find_api_key(name) == nullptr &&
                   reveals(key, host_.environment, sys::lookup(host_.environment, name));
        };
        return !policy_.value("logins").admin &&
               (std::ranges::any_of(policy_.texts("sandbox_env"), sets_it) ||
                std::ranges::any_of(policy_.texts("allowed_env_vars"), copies_it));
    }

    [[nodiscard]] sys::Strings urls_for(const ApiKey& key) const {
        sys::Strings urls;
        for (const auto& name : sys::words(key.url_variables))
            if (const std::string url(sys::trim(value_of(name))); !url.empty()) urls.push_back(url);
        return urls;
    }

    // Those in the user's own settings. A file that a sandbox can write does not count.
    sys::Strings settings_urls(const Agent& agent, const ApiKey& key, const std::string& variable) {
        const auto [entry, is_new] = settings_urls_.try_emplace(agent.name);
        for (const auto& value : is_new ? policy_.list("home_seeded_files") : Values{}) {
            // A sandbox chooses the values of a file's carried keys.
            if (!sys::includes(value.origin, sys::cat("/", agent.profile(), ".toml:")) ||
                agent.carried_keys.contains(value.text))
                continue;
            const host::Route route = host_.try_resolve(sys::under(session_.home, value.text));
            if (route.is_file() &&
                std::ranges::none_of(route.steps, [&](const auto& it) { return is_writable(it); }))
                sys::error_of([&] {
                    const std::string text = host_.read_exact(route.path, max_settings_size);
                    const auto json = sys::parse_object(text, true);
                    sys::append(entry->second,
                                json ? urls_in_json(*json) : urls_in_lines(plain_text(text, route.path)));
                });
        }
        sys::Strings urls;
        for (const auto& setting : entry->second)
            if (is_base_url_for(setting, key, variable)) urls.push_back(setting.url);
        return urls;
    }

    [[nodiscard]] bool is_writable(const std::string& path) const {
        const auto holds_it = [&](const std::string& grant) {
            return sys::within(path, host_.try_resolve(sys::under(session_.home, grant)).path);
        };
        return sys::within(path, session_.project) || policy_.text("home_access") == "write" ||
               std::ranges::any_of(
                   sys::concat(policy_.texts("home_writable"), policy_.texts("extra_writable_paths")),
                   holds_it);
    }

    // False if the login has to stay inside, since the agent could not reach one of them through the gateway.
    bool add_servers(sys::Strings& servers, const sys::Strings& urls) const {
        bool are_served = value_of("CLAUDE_CODE_CLIENT_CERT").empty();
        for (const auto& url : urls) {
            const auto server = server_of(url);
            if (server && !sys::contains(servers, *server)) servers.push_back(*server);
            are_served = are_served && server;
        }
        return are_served || policy_.value("logins").admin;
    }

    Session& session_;
    Policy& policy_;
    const host::Host& host_;
    std::map<std::string, std::vector<UrlSetting>> settings_urls_; // by agent
};

void check_login(const Login& login) {
    for (const auto& request : login.requests) check_request(request);
    if (login.file.empty() || login.hosts.empty() || login.secrets().empty())
        sys::fail("it needs a file, hosts, and keys or an access_token");
    for (const auto& pointer :
         sys::concat(login.secrets(), {login.expires_at, login.refreshed_at, login.scopes}))
        if (!pointer.empty() && (!pointer.starts_with('/') || !sys::is_made_of(pointer, "/-")))
            sys::fail("\"", pointer, R"(" must be a JSON pointer, like "/tokens/access")");
    if (login.token_url.empty() != login.refresh_token.empty() ||
        (!login.token_url.empty() && (login.access_token.empty() || login.client_id.empty() ||
                                      !sys::contains(login.hosts, server_of(login.token_url)))))
        sys::fail("a refresh_token needs an access_token, a client_id, and an https:// token_url on one "
                  "of the hosts");
    if (sys::includes(login.lock, '/') || (!login.key_request.empty() && login.keys.empty()))
        sys::fail("lock must be a name, and key_request needs keys");
}

} // namespace

Login read_login(const Section& section) {
    Login login;
    const std::map<std::string, sys::Strings*> lists{{"hosts", &login.hosts},
                                                     {"requests", &login.requests},
                                                     {"keys", &login.keys},
                                                     {"members", &login.members}};
    const std::map<std::string, std::string*> texts{{"file", &login.file},
                                                    {"access_token", &login.access_token},
                                                    {"refresh_token", &login.refresh_token},
                                                    {"id_token", &login.id_token},
                                                    {"expires_at", &login.expires_at},
                                                    {"refreshed_at", &login.refreshed_at},
                                                    {"scopes", &login.scopes},
                                                    {"token_url", &login.token_url},
                                                    {"client_id", &login.client_id},
                                                    {"lock", &login.lock},
                                                    {"key_request", &login.key_request},
                                                    {"key_member", &login.key_member}};
    sys::with_context(section.origin + ": [[agent.login]]", [&] {
        for (const auto& [key, field] : section.fields)
            if (lists.contains(key) && field.kind == Section::Kind::list)
                *lists.at(key) = field.texts;
            else if (texts.contains(key) && field.kind == Section::Kind::text)
                *texts.at(key) = field.texts[0];
            else
                sys::fail("it has no key \"", key, "\" of that type");
        for (auto& host : login.hosts) host = checked_host(host);
        check_login(login);
    });
    return login;
}

void resolve_logins(Session& session, const host::Host& host, const std::string& command) {
    const Value& setting = session.policy.value("logins");
    if (setting.text == "inside" || (session.policy.text("network_filter_mode") == "open" && !setting.admin))
        return;
    Logins logins(session, host);
    for (const auto& key : api_keys)
        for (const auto& variable : sys::words(key.variables)) logins.add_api_key(key, variable);
    for (const auto& agent : session.agents) logins.place_files(agent, agent.name == sys::leaf(command));
}

std::string why_inside(const Session& session) {
    const Value& setting = session.policy.value("logins");
    if (setting.text == "inside") return sys::cat(reason_of("logins", setting), " is \"inside\"");
    if (session.policy.text("network_filter_mode") == "open")
        return "the network is open, so nothing passes through the gateway";
    return "your config lets it in, or the gateway cannot stand in for its server, as for an https:// "
           "address without a name, or with a client certificate";
}

bool let_logins_inside(Session& session) {
    if (session.policy.value("logins").admin) return false;
    bool has_changed = std::erase_if(session.policy.credentials, std::mem_fn(&Credential::is_api_key)) > 0;
    for (auto& login : session.logins)
        has_changed |= std::exchange(login.place, Login::Place::inside) != Login::Place::inside;
    return has_changed;
}

} // namespace policy
