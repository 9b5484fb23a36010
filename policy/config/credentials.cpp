#include "policy/config/credentials.hpp"

#include "policy/network/network_rules.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Source = Credential::Source;

struct Preset {
    std::string_view name, hosts, variables;
    bool in_url = false;
};

constexpr auto presets = std::to_array<Preset>({
    {"github", "github.com api.github.com uploads.github.com raw.githubusercontent.com",
     "GH_TOKEN GITHUB_TOKEN"},
    {"anthropic", "api.anthropic.com", "ANTHROPIC_API_KEY"},
    {"openai", "api.openai.com", "OPENAI_API_KEY CODEX_API_KEY"},
    {"google", "generativelanguage.googleapis.com", "GEMINI_API_KEY GOOGLE_API_KEY", true},
    {"huggingface", "huggingface.co router.huggingface.co", "HF_TOKEN HUGGING_FACE_HUB_TOKEN"},
});

// What the gateway, a credential's command, and git's ssh may need to reach the user's secrets.
constexpr const char* source_variables =
    "HOME USER LOGNAME LANG PATH SSL_CERT_FILE XDG_CONFIG_HOME XDG_RUNTIME_DIR "
    "DBUS_SESSION_BUS_ADDRESS GNUPGHOME PASSWORD_STORE_DIR KRB5CCNAME NODE_EXTRA_CA_CERTS "
    "CODEX_CA_CERTIFICATE "
    "SSH_AUTH_SOCK GIT_SSH GIT_SSH_COMMAND GIT_CONFIG_GLOBAL";

Credential from_preset(const std::string& name) {
    const auto* preset = std::ranges::find(presets, sys::lower(name), &Preset::name);
    if (preset == presets.end()) {
        sys::Strings names;
        for (const auto& other : presets) names.emplace_back(other.name);
        sys::fail("there is no preset \"", name, "\"; choose from ", sys::join(names, ", "));
    }
    Credential credential;
    for (const auto& host : sys::words(preset->hosts)) credential.hosts.push_back(checked_host(host));
    credential.variables = sys::words(preset->variables);
    credential.in_url = preset->in_url;
    return credential;
}

const std::string& one_text(const Section::Field& field, const std::string& key) {
    if (field.kind != Section::Kind::text) sys::fail(key, " must be a string");
    return field.texts[0];
}

bool one_flag(const Section::Field& field, const std::string& key) {
    if (field.kind != Section::Kind::flag) sys::fail(key, " must be true or false");
    return field.texts[0] == "true";
}

const sys::Strings& requests_in(const Section::Field& field) {
    if (field.kind != Section::Kind::list || field.texts.empty())
        sys::fail(R"(requests must be a list like ["GET /data/**"]; without it, all are allowed)");
    return field.texts;
}

void read_key(Credential& credential, const std::string& key, const Section::Field& field,
              const Context& context) {
    const auto comes_from = [&](Source source) {
        if (credential.source != Source::environment && credential.source != source)
            sys::fail("it can have only one of from_file, from_command and oauth");
        credential.source = source;
    };
    if (key.starts_with("oauth.")) comes_from(Source::oauth);
    if (key == "hosts") {
        for (const auto& host : field.texts) credential.hosts.push_back(checked_host(host));
    } else if (key == "env" && field.kind != Section::Kind::flag) {
        credential.variables = field.texts;
    } else if (key == "requests") {
        credential.requests = requests_in(field);
    } else if (key == "oauth.basic_auth") {
        credential.oauth.basic_auth = one_flag(field, key);
    } else if (key == "in_url") {
        credential.in_url = one_flag(field, key);
    } else if (key == "from_command") {
        comes_from(Source::command);
        credential.from =
            field.kind == Section::Kind::list ? sys::shell_words(field.texts) : one_text(field, key);
    } else if (key == "from_file" || key == "oauth.token_file") {
        if (key == "from_file") comes_from(Source::file);
        credential.from = sys::tidy(expand(one_text(field, key), context));
    } else if (key == "oauth.token_url") {
        credential.oauth.token_url = one_text(field, key);
    } else if (key == "oauth.client_id") {
        credential.oauth.client_id = one_text(field, key);
    } else if (key == "oauth.allow_private") {
        credential.oauth.allow_private = one_flag(field, key);
    } else if (key != "preset") {
        sys::fail("it has no key \"", key, "\"",
                  find_setting(key) != nullptr ? "; settings stand above it" : "");
    }
}

bool share_variable(const Credential& one, const Credential& other) {
    return std::ranges::find_first_of(one.variables, other.variables) != one.variables.end();
}

} // namespace

void add_credential(Policy& policy, const Section& section, const Context& context) {
    Credential credential;
    sys::with_context(section.origin + ": [[credential]]", [&] {
        if (const auto preset = section.fields.find("preset"); preset != section.fields.end())
            credential = from_preset(one_text(preset->second, "preset"));
        for (const auto& [key, field] : section.fields) read_key(credential, key, field, context);
        check_credential(credential);
    });
    credential.origin = section.origin;
    std::erase_if(policy.credentials,
                  [&](const Credential& other) { return share_variable(credential, other); });
    policy.credentials.push_back(std::move(credential));
}

void resolve_credentials(Session& session, const Context& context, sys::Strings& warnings) {
    auto& credentials = session.policy.credentials;
    for (const auto& value : session.policy.list("credentials")) {
        Policy alone;
        add_credential(alone, {{{"preset", {Section::Kind::text, {value.text}}}}, value.origin}, context);
        const auto overrides_it = [&](const Credential& other) {
            return share_variable(alone.credentials[0], other);
        };
        if (std::ranges::none_of(credentials, overrides_it)) credentials.push_back(alone.credentials[0]);
    }
    for (auto& credential : credentials) {
        if (credential.source != Source::environment) continue;
        for (const auto& name : credential.variables)
            if (credential.from.empty() && !sys::lookup(context.variables, name).empty())
                credential.from = name;
        if (credential.from.empty())
            warnings.push_back(credential.name() +
                               " is left out: its variable is not set, or the admin blocks it");
    }
    std::erase_if(credentials, [](const Credential& credential) { return credential.from.empty(); });
    // Tickets hold sandbox_env, so an entry with a secret must go.
    for (const auto& credential : credentials)
        std::erase_if(session.policy.list("sandbox_env"), [&](const Value& value) {
            if (!reveals(credential, context.variables, value.text)) return false;
            warnings.push_back(sys::cat(sys::before(value.text, '='), " in ", reason_of("sandbox_env", value),
                                        " is not set: it holds the secret of ", credential.name()));
            return true;
        });
    for (const auto& name : sys::words(source_variables))
        if (context.variables.contains(name)) session.source_environment[name] = context.variables.at(name);
}

bool reveals(const Credential& credential, const sys::Environment& launch, const std::string& text) {
    constexpr size_t shortest = 12; // a shorter one could be there by chance
    const std::string secret(
        sys::trim(credential.source == Source::environment ? sys::lookup(launch, credential.from) : ""));
    return secret.size() >= shortest && sys::includes(text, secret);
}

sys::Strings secret_variables(const Policy& policy, const sys::Environment& launch) {
    sys::Strings names;
    for (const auto& variable : launch) {
        const auto holds_it = [&](const Credential& it) { return reveals(it, launch, variable.second); };
        if (policy.credential_in(variable.first) != nullptr ||
            std::ranges::any_of(policy.credentials, holds_it))
            names.push_back(variable.first);
    }
    return names;
}

std::string placeholder_of(const Session& session, size_t index) {
    return sys::cat("agent-sandbox-", session.id, "-", index, placeholder_ending);
}

sys::Environment secrets_in(const sys::Environment& launch, const Policy& policy) {
    sys::Environment secrets;
    for (const auto& credential : policy.credentials)
        if (credential.source == Source::environment)
            secrets[credential.from] = sys::lookup(launch, credential.from);
    return secrets;
}

} // namespace policy
