// The files that hold agents' logins: which are kept in step with the host's, and which have placeholders.
#include "policy/config/logins.hpp"
#include "policy/model/store.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <nlohmann/json.hpp>

namespace policy {
namespace {

using Kind = Mount::Kind;
constexpr size_t max_login_size = 256U << 10;

bool is_sandboxes_own(const Planning& planning, const HomeFile& file) {
    const Mount* mount = planning.table.mount_of(file.copy);
    return mount != nullptr &&
           (mount->is_private() ||
            sys::contains(std::array{Kind::copy, Kind::copy_over, Kind::lasting_copy}, mount->kind));
}

bool may_change(const Planning& planning, const std::string& name, const HomeFile& file) {
    const auto covers = [&](const Restriction& rule) { return sys::within(file.source.path, rule.path); };
    const auto keeps_read_only = [&](const Value& value) {
        return value.admin && sys::within(sys::under(planning.session.home, name),
                                          sys::under(planning.session.home, value.text));
    };
    return std::ranges::none_of(planning.plan.restrictions, covers) &&
           !host::is_system_directory(file.source.path) &&
           std::ranges::none_of(planning.session.policy.list("home_readonly"), keeps_read_only);
}

bool is_usable(const HomeFile& file) {
    return file.readable && (file.source.is_file() || file.source.is_missing());
}

// Those whose secrets the sandbox's copy of the file lacks.
std::vector<Login> masked_in(const Session& session, const std::string& name) {
    std::vector<Login> logins = session.logins;
    std::erase_if(logins,
                  [&](const Login& it) { return it.file != name || it.place == Login::Place::inside; });
    return logins;
}

void add_synced_file(Planning& planning, const std::string& name, sys::Strings keys, sys::Strings must_lack) {
    const HomeFile file = find_home_file(planning, name);
    if (!is_sandboxes_own(planning, file)) return;
    const Store& store = planning.plan.store;
    const std::string lasting = lasting_source(planning, file.copy);
    if (!is_usable(file)) {
        if (!lasting.empty()) planning.plan.store.withdrawn.push_back(file.copy);
        return;
    }
    if (const bool back = may_change(planning, name, file); back || keys.empty())
        planning.plan.synced_files.push_back(
            {file.copy, file.source.path, back, std::move(keys), std::move(must_lack), lasting,
             lasting.empty() ? "" : original_in(store.directory, store.key_of(file.copy)),
             masked_in(planning.session, name)});
}

// Such as the logins to MCP servers that Claude Code keeps beside its own.
bool has_other_secrets(const Policy& policy, const std::string& text) {
    const sys::Json members = sys::parse_object(text).value_or(sys::Json::object()).flatten();
    const auto is_secret = [&](const sys::Json::object_t::value_type& member) {
        const std::string value = member.second.is_string() ? member.second.get<std::string>() : "";
        return value.size() >= 16 && !value.ends_with(placeholder_ending) &&
               rule_for_variable(policy, sys::leaf(member.first), value).blocked;
    };
    return members.is_object() &&
           std::ranges::any_of(members.get_ref<const sys::Json::object_t&>(), is_secret);
}

// Empty if the sandbox can read none.
std::string why_readable(const Planning& planning, const std::string& name, const HomeFile& file) {
    const Session& session = planning.session;
    if (planning.table.shows_host(file.source.path)) return "a grant shows the real file";
    if (!is_sandboxes_own(planning, file)) return {};
    if (std::ranges::count(session.logins, name, &Login::file) == 0)
        return "its profile does not say where the secrets in it go";
    const std::vector<Login> masked = masked_in(session, name);
    if (masked.empty()) return why_inside(session);
    std::string text;
    sys::error_of([&] {
        text = with_placeholders(planning.host.read_exact(file.source.path, max_login_size), masked);
    });
    return has_other_secrets(session.policy, text)
               ? "the agent's own login in it is a placeholder, but it holds others, as to MCP servers"
               : "";
}

void note_readable(Planning& planning, const std::string& name) {
    if (const HomeFile file = find_home_file(planning, name); file.readable && file.source.is_file())
        if (const std::string reason = why_readable(planning, name, file); !reason.empty())
            planning.plan.injection.readable[file.source.path] = reason;
}

void mask_copies(Planning& planning, const Login& login, const HomeFile& file) {
    for (Mount* copy : planning.table.copies_of(file.source.path)) {
        const bool may_hold_one = std::ranges::any_of(
            login.secrets(), [&](const auto& it) { return sys::includes(copy->content, sys::leaf(it)); });
        if (!may_hold_one) continue;
        const std::string text = std::exchange(copy->content, "");
        if (const std::string error =
                sys::error_of([&] { copy->content = with_placeholders(text, {login}); });
            !error.empty())
            planning.plan.warnings.push_back(sys::cat(file.source.path, " is empty inside: ", error));
    }
}

} // namespace

void set_logins_apart(Planning& planning) {
    const Session& session = planning.session;
    for (const auto& login : session.logins)
        for (const auto& directory : session.policy.texts("agent_private_dirs"))
            if (login.place == Login::Place::inside && sys::within(login.file, directory))
                planning.plan.store.with_logins.push_back(
                    planning.host.resolve(sys::under(session.home, directory)).path);
}

void add_login_files(Planning& planning) {
    const Session& session = planning.session;
    for (const auto& agent : session.agents) {
        for (const auto& [name, keys] : agent.carried_keys)
            if (!keys.empty()) add_synced_file(planning, name, keys, {});
        for (const auto& name : agent.login_files)
            if (std::ranges::count(session.logins, agent.name, &Login::agent) == 0 ||
                std::ranges::count(session.logins, name, &Login::file) > 0)
                note_readable(planning, name);
    }
    for (const auto& name : session.policy.texts("agent_login_files")) {
        sys::Strings must_lack;
        for (const auto& agent : session.agents)
            if (sys::contains(agent.login_files, name)) sys::append(must_lack, agent.login_must_lack);
        add_synced_file(planning, name, {}, must_lack);
    }
    for (Login login : session.logins) {
        const HomeFile file = find_home_file(planning, login.file);
        if (login.place == Login::Place::inside || !is_sandboxes_own(planning, file) || !is_usable(file))
            continue;
        mask_copies(planning, login, file);
        login.is_read_only = !may_change(planning, login.file, file);
        login.file = file.source.path;
        if (login.place == Login::Place::outside) planning.plan.injection.logins.push_back(std::move(login));
    }
}

} // namespace policy
