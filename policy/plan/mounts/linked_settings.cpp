#include "policy/plan/mounts/linked_settings.hpp"

#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

// Also those of the agents whose profiles are not loaded.
constexpr std::array agent_directories = {".claude",  ".codex",    ".gemini",         ".qwen",
                                          ".copilot", ".pi/agent", ".config/opencode"};
constexpr const char* extension_directories =
    "agent agents command commands extensions hooks plugin plugins skills tools";
constexpr const char* large_directories = ".git .venv venv site-packages __pycache__ node_modules";
// Where agents keep their conversations and the like, which run no code and must stay writable.
constexpr const char* data_directories = "projects sessions archived_sessions session-state history "
                                         "file-history todos tasks plans tmp log logs debug";

// The links at the top of the agents' directories and of their extensions.
class Links {
public:
    explicit Links(const Planning& planning) : planning_(planning) {
        for (const char* name : agent_directories) add_top(sys::under(planning.session.home, name));
    }

    // Adds the links at any depth among the extensions. Of linked directories it lists those in the project.
    void go_deeper() {
        while (!unlisted_.empty()) {
            const std::string directory = std::move(unlisted_.back());
            unlisted_.pop_back();
            add_extensions(directory);
        }
    }

    sys::Strings paths;

private:
    [[nodiscard]] std::map<std::string, host::FileType> entries_of(const std::string& path) const {
        std::map<std::string, host::FileType> entries;
        if (const host::Route directory = planning_.host.try_resolve(path); directory.is_directory())
            sys::error_of([&] { entries = planning_.host.list_types(directory.path); });
        return entries;
    }

    void add_top(const std::string& path) {
        paths.push_back(path);
        for (const auto& [name, type] : entries_of(path)) {
            const bool is_data = sys::is_one_of(name, data_directories) || name.ends_with(".jsonl");
            const bool has_extensions = sys::is_one_of(name, extension_directories);
            if (has_extensions || (type == host::FileType::link && !is_data))
                paths.push_back(sys::under(path, name));
            if (has_extensions) add_extensions(sys::under(path, name));
        }
    }

    void add_extensions(const std::string& path) {
        const std::string& project = planning_.session.project;
        // The project itself stays writable, so its links are the agent's.
        if (const std::string real = planning_.host.try_resolve(path).path;
            real == project || !listed_.insert(real).second)
            return;
        for (const auto& [name, type] : entries_of(path)) {
            const std::string entry = sys::under(path, name);
            const bool is_link = type == host::FileType::link;
            if (is_link) paths.push_back(entry);
            if (is_link ? sys::within(planning_.host.try_resolve(entry).path, project)
                        : type == host::FileType::directory && !sys::is_one_of(name, large_directories))
                unlisted_.push_back(entry);
        }
    }

    const Planning& planning_;
    sys::Strings unlisted_;
    std::set<std::string> listed_;
};

} // namespace

sys::Strings linked_settings(const Planning& planning) {
    const Session& session = planning.session;
    const auto is_linked = [&](const std::string& path) {
        return std::ranges::any_of(planning.host.try_resolve(path).links, [&](const host::Route::Link& it) {
            return sys::within_any(it.path, planning.homes);
        });
    };
    const auto leads_to_project = [&](const std::string& path) {
        return is_linked(path) && sys::within(planning.host.try_resolve(path).path, session.project);
    };
    sys::Strings files = sys::concat(global_git_configs(session),
                                     {session.home + "/.ssh/config", session.home + "/.aider.conf.yml"});
    for (const auto& name : session.policy.texts("home_seeded_files"))
        files.push_back(sys::under(session.home, name));

    // Only a project that holds some of the user's settings is worth a walk through all their extensions.
    Links links(planning);
    if (std::ranges::any_of(files, leads_to_project) || std::ranges::any_of(links.paths, leads_to_project) ||
        std::ranges::any_of(startup_files, [&](const char* name) {
            return leads_to_project(sys::under(session.home, name));
        }))
        links.go_deeper();
    sys::append(files, links.paths);
    std::erase_if(files, std::not_fn(is_linked));
    return files;
}

} // namespace policy
