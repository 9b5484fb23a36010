#include "policy/config/editors.hpp"

#include "sys/error.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

#include <nlohmann/json.hpp>

namespace policy {
namespace {

constexpr size_t max_file_size = 64U << 10;

std::string port_of(const std::string& path) { return sys::before(sys::leaf(path), '.'); }

bool has_project_open(const sys::Json& editor, const Session& session, const host::Host& host) {
    const sys::Json folders = editor.value("workspaceFolders", sys::Json::array());
    return std::ranges::any_of(folders, [&](const sys::Json& folder) {
        const std::string path =
            folder.is_string() ? host.try_resolve(sys::under("/", folder.get<std::string>())).path : "";
        return !path.empty() && (sys::within(session.project, path) || sys::within(path, session.project));
    });
}

} // namespace

std::map<std::string, std::string> editor_files(const Session& session, const host::Host& host) {
    std::map<std::string, std::string> files;
    const auto claudes = std::ranges::find(session.logins, "claude", &Login::agent);
    if (!session.policy.flag("ide") || claudes == session.logins.end()) return files;
    const std::string directory =
        host.resolve(sys::parent(sys::under(session.home, claudes->file)) + "/ide").path;
    for (const auto& name : host.list(directory)) {
        const std::string path = sys::under(directory, name);
        std::optional<sys::Json> editor;
        sys::error_of([&] { editor = sys::parse_object(host.read_exact(path, max_file_size)); });
        if (!editor || !name.ends_with(".lock") || !sys::to_port(port_of(path)) ||
            !has_project_open(*editor, session, host))
            continue;
        // One that has ended, or runs on another login node, may have left its port to some other server.
        if (const host::Entry process = host.inspect("/proc/" + editor->value("pid", sys::Json(0)).dump());
            process.type != host::FileType::directory || process.owner != host.account.uid)
            continue;
        (*editor)["pid"] = 1; // Claude Code looks for that process, and the sandbox has other ids
        files[path] = sys::to_text(*editor);
    }
    return files;
}

void open_editor_ports(Session& session, const host::Host& host, sys::Strings& warnings) {
    if (!session.policy.flag("ide")) return;
    const auto files = editor_files(session, host);
    for (const auto& file : files)
        session.policy.list("network_blocklist_except")
            .push_back({"127.0.0.1:" + port_of(file.first), editor_origin});
    warnings.push_back(sys::cat(
        reason_of("ide", session.policy.value("ide")),
        files.empty()
            ? " has no effect: no editor on this host has the project open with Claude Code's extension"
            : " lets the sandbox use your editor, which can open any of your files and run code outside"));
}

} // namespace policy
