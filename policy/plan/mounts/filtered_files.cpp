// The sandbox gets the files in home_filtered_files without their secrets, by whichever grant it has them.
#include "policy/config/credentials.hpp"
#include "policy/model/variable_rules.hpp"
#include "policy/plan/mounts/agent_settings.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "policy/plan/mounts/secret_filter.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Kind = Mount::Kind;
constexpr size_t max_file_size = size_t{1} << 20, max_agent_settings_size = size_t{64} << 20;
constexpr int max_depth = 4;
// Patterns of names in an editor's directory. The histories hold pieces of every file that was edited.
constexpr const char* histories = "undo* .undo* swap* .swap* swp .swp backup* .backup* tmp .tmp view "
                                  "session* *viminfo* *.swp .netrwhist auto-save-list";
constexpr const char* settings_names = "*rc *.vim *.lua *.el *.json *.toml *.yml *.yaml";
constexpr const char* settings_directories = "plugin after ftplugin lua lisp config";

bool matches_any(const char* patterns, const std::string& name) {
    return std::ranges::any_of(sys::words(patterns),
                               [&](const auto& it) { return sys::glob_matches(it, name, true); });
}

Syntax syntax_of(const std::string& path) {
    const std::string name = sys::leaf(path);
    if (matches_any(".bash* .z* *shrc *profile .login *.sh *.csh *.fish *activate env", name))
        return Syntax::shell;
    return matches_any("*vimrc *.vim *.lua *.el .emacs *tmux.conf *.json", name) ? Syntax::code
                                                                                 : Syntax::other;
}

// Those that are removed from the environment.
sys::Strings known_secrets(const Planning& planning) {
    const Policy& policy = planning.session.policy;
    const sys::Strings of_credentials = secret_variables(policy, planning.host.environment);
    sys::Strings values;
    for (const auto& [name, value] : planning.host.environment)
        if (is_distinctive(value) &&
            (sys::contains(of_credentials, name) || rule_for_variable(policy, name, value).blocked))
            values.push_back(value);
    return values;
}

class FileFilter {
public:
    explicit FileFilter(Planning& planning) : planning_(planning), known_(known_secrets(planning)) {}

    void add(const Value& entry) {
        const Session& session = planning_.session;
        // A file that no grant could show is not looked up, which saves a round trip on NFS.
        if (!planning_.table.shows_host(sys::under(planning_.homes[0], entry.text)) &&
            !sys::contains(session.policy.texts("home_readonly"), entry.text) &&
            !sys::contains(session.policy.texts("home_seeded_files"), entry.text))
            return;
        reason_ = reason_of("home_filtered_files", entry);
        const host::Route route = planning_.host.resolve(sys::under(session.home, entry.text));
        if (route.is_file()) add_file(route, entry.text);
        if (route.is_directory() && planning_.table.is(route.path, Kind::read_only) &&
            may_cover(planning_.host, route))
            add_directory(route.path);
    }

    // A tool's settings, wherever they lie.
    void add_settings(const Value& file) {
        MountTable& table = planning_.table;
        const host::Route route = planning_.host.try_resolve(file.text);
        reason_ = Reason(sys::cat("the settings that ", file.origin, " leads to"));
        if (!route.is_file() || may_be_redirected(planning_, route) || table.is_hidden(route.path) ||
            table.is(route.path, Kind::writable) || table.is(route.path, Kind::text) ||
            host::is_reserved(route.path))
            return;
        const auto text = read(route.path);
        if (!text) return;
        const std::string filtered =
            without_secrets(*text, syntax_of(file.text), planning_.session.policy, known_);
        const std::vector<Mount*> copies = table.copies_of(route.path);
        for (Mount* copy : copies) std::tie(copy->filtered, copy->content) = std::pair(true, filtered);
        table.keep_links(route);
        if (table.shows_host(route.path) ? filtered != *text || text->empty() : copies.empty())
            put(route.path, filtered);
    }

    // What an agent's own settings hold for its MCP servers and for other projects.
    void add_agent_settings(const Value& entry) {
        const HomeFile file = find_home_file(planning_, entry.text);
        const std::vector<Mount*> copies = planning_.table.copies_of(file.source.path);
        if (!file.is_agents || copies.empty() || copies[0]->filtered) return;
        const std::string text = read(file.source.path, max_agent_settings_size).value_or("");
        const std::string filtered = for_one_project(text, entry.text, planning_.session, known_);
        for (Mount* copy : copies) std::tie(copy->filtered, copy->content) = std::pair(true, filtered);
    }

private:
    // It gets a copy even if there is no secret yet, since the user may add one while the sandbox runs.
    void add_file(const host::Route& route, const std::string& name) {
        MountTable& table = planning_.table;
        const bool is_shown = table.is(route.path, Kind::read_only);
        const std::vector<Mount*> copies = table.copies_of(route.path);
        const auto text = is_shown || !copies.empty() ? read(route.path) : std::nullopt;
        if (!text) return;
        const std::string filtered =
            without_secrets(*text, syntax_of(name), planning_.session.policy, known_);
        for (Mount* copy : copies) std::tie(copy->filtered, copy->content) = std::pair(true, filtered);
        if (!is_shown || (filtered == *text && !may_cover(planning_.host, route))) return;
        put(route.path, filtered);
        // Where the home directory is relocated, the link would lead to the host's file, so the copy replaces
        // the link.
        if (relocates(planning_.plan.backend) && !route.links.empty() && copies.empty())
            put(find_home_file(planning_, name).place, filtered);
    }

    // An editor saves a file by renaming, which would remove a mount over it. So the directory is the
    // sandbox's own, and the host's entries are mounted in it.
    void add_directory(const std::string& directory, int depth = 0) {
        auto& [session, host, plan, table, homes] = planning_;
        const Reason grant = table.mount_of(directory)->reason;
        const sys::Strings names = host.list(directory);
        table.put({Kind::sealed, directory, "", reason_});
        for (const auto& name : names) {
            const std::string path = sys::under(directory, name);
            const host::Entry entry = host.inspect(path);
            const bool is_file = entry.type == host::FileType::file;
            const bool is_settings = is_file && matches_any(settings_names, name);
            const bool is_history = !is_settings && (is_file || depth == 0) && matches_any(histories, name);
            if (table.mount_of(path)->path == path || table.is_hidden(path) || is_history) continue;
            if (entry.type == host::FileType::link) {
                table.put({Kind::link, path, entry.target, grant});
            } else if (is_settings) {
                put(path, without_secrets(read(path).value_or(""), syntax_of(name), session.policy, known_));
            } else if (entry.type == host::FileType::directory ||
                       (is_file && !rule_for_variable(session.policy, name).blocked)) {
                table.put({Kind::read_only, path, path, grant, true});
                const bool is_lua = depth > 0 && sys::includes(path, "/lua/");
                if (!is_file && depth < max_depth && (is_lua || matches_any(settings_directories, name)))
                    add_directory(path, depth + 1);
            }
        }
    }

    // None if the sandbox could not read it either.
    std::optional<std::string> read(const std::string& path, size_t limit = max_file_size) try {
        return planning_.host.read_exact(path, limit);
    } catch (const sys::Error& error) {
        if (error.code() == EACCES) return std::nullopt;
        planning_.plan.warnings.push_back(
            sys::cat(path, " is empty inside, since its secrets cannot be taken out: ", error.what()));
        return "";
    }

    void put(const std::string& path, const std::string& text) {
        planning_.table.put({Kind::text, path, text, reason_, /*optional=*/true, /*filtered=*/true});
    }

    Planning& planning_;
    sys::Strings known_;
    Reason reason_;
};

} // namespace

void filter_home_files(Planning& planning, const Values& settings_files) {
    FileFilter filter(planning);
    for (const auto& entry : planning.session.policy.list("home_filtered_files")) filter.add(entry);
    for (const auto& file : settings_files) filter.add_settings(file);
    for (const auto& entry : planning.session.policy.list("home_seeded_files"))
        filter.add_agent_settings(entry);
}

} // namespace policy
