#include "policy/plan/fallback/relocation.hpp"

#include "policy/config/toolchains.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <utility>

namespace policy {
namespace {

using Kind = Mount::Kind;

class Tree {
public:
    Tree(const Plan& plan, const host::Host& host) : plan_(plan), host_(host) {}

    // Parents first.
    void add(Mount mount) {
        if (const std::string link = link_above(mount.path); !link.empty()) {
            // The link shows what is the host's, and Landlock denies what is hidden.
            const bool hides =
                mount.kind == Kind::sealed || (mount.kind == Kind::text && mount.source.empty());
            if (mount.shows_host() || hides || plan_.layout.mount_of(link)->keeps_writes()) return;
            for (std::string above = link; !above.empty(); above = link_above(mount.path)) expand_link(above);
        }
        // firejail puts its own in their place.
        const bool is_replaced = plan_.backend == BackendKind::firejail && mount.kind == Kind::read_only &&
                                 sys::is_one_of(sys::leaf(mount.path), ".bashrc .zshrc .cshrc .inputrc");
        if (mount.kind == Kind::lasting_copy) return; // it is among the entries of its lasting directory
        if (mount.kind == Kind::lasting && !is_in_view(plan_, mount.path)) mount.kind = Kind::link;
        // As for ~/.cache, where that is a link to another file system.
        if (const Mount* target =
                mount.kind == Kind::link
                    ? plan_.layout.mount_of(sys::under(sys::parent(mount.path), mount.source))
                    : nullptr;
            target != nullptr && target->kind == Kind::lasting && !is_in_view(plan_, target->path) &&
            target->path == host_.resolve(mount.path).path)
            mount.source = target->source;
        if (mount.shows_host()) mount.kind = is_replaced ? Kind::copy_over : Kind::link;
        if (mount.kind == Kind::text && mount.source.starts_with("#!"))
            mount.source = sys::replace_all(mount.source, inside::directory, plan_.root + inside::directory);
        // All of the view can be written, so what must not be lies elsewhere.
        if (is_in_view(plan_, mount.path) && (mount.kind == Kind::text || mount.kind == Kind::copy_over)) {
            const std::string path = std::exchange(mount.path, "/files" + mount.path);
            files[path] = {Kind::link, path, plan_.root + mount.path, mount.reason};
        }
        files[mount.path] = mount;
    }

    std::map<std::string, Mount> files;

private:
    [[nodiscard]] std::string link_above(std::string path) const {
        while ((path = sys::parent(path)) != "/")
            if (files.contains(path) && files.at(path).kind == Kind::link) return path;
        return {};
    }

    // A link to a directory becomes a directory of links, so that one of them can be something else.
    void expand_link(const std::string& directory) {
        files[directory].kind = Kind::sealed;
        for (const auto& name : host_.list(directory)) {
            const std::string path = sys::under(directory, name);
            files[path] = {Kind::link, path, path, files[directory].reason};
        }
    }

    const Plan& plan_;
    const host::Host& host_;
};

void relocate_variables(Plan& plan, const Session& session, const host::Host& host,
                        const std::map<std::string, Mount>& files) {
    sys::Environment& set = plan.variables.set;
    for (const auto& [name, value] : host.environment)
        if (name.starts_with("XDG_") || name == "TMPDIR") set.emplace(name, value);
    for (const char* name : {"TMPDIR", "TMUX_TMPDIR"}) set.emplace(name, "/tmp");
    for (auto& [name, value] : set) {
        const std::string path = name == "HOME" ? host.resolve(value).path : value;
        const Mount* mount = plan.layout.mount_of(path);
        const bool is_ours = (files.contains(path) && files.at(path).kind != Kind::link) ||
                             (mount != nullptr && mount->is_private() && files.contains(mount->path));
        if (mount != nullptr && mount->kind == Kind::lasting && !is_ours)
            value = mount->source + path.substr(mount->path.size());
        if (const std::string installed = sys::under(plan.store.home, install_prefix);
            name == "PATH" && !plan.store.home.empty())
            value = sys::replace_all(value, sys::under(session.home, install_prefix),
                                     sys::cat(plan.root, installed));
        value = is_ours ? sys::cat(plan.root, path)
                        : sys::replace_all(value, inside::directory, sys::cat(plan.root, inside::directory));
    }
    set[inside::root_variable] = plan.root;
}

} // namespace

bool is_in_view(const Plan& plan, const std::string& path) {
    return !plan.store.view.empty() && sys::within(path, plan.store.home);
}

void relocate(Plan& plan, const Session& session, const host::Host& host) {
    const sys::Strings places{host.resolve(session.home).path, "/tmp", "/run"};
    if (!plan.store.home.empty())
        plan.store.view = sys::cat(plan.store.directory, "/views/", sys::leaf(plan.root));
    Tree tree(plan, host);
    for (const auto& mount : plan.layout.mounts)
        if (sys::within_any(mount.path, places) || sys::contains(plan.injection.bundles, mount.path))
            tree.add(mount);
    relocate_variables(plan, session, host, tree.files);
    for (auto& [path, file] : tree.files) plan.relocated.mounts.push_back(std::move(file));
    // The sandbox reaches what lasts by its path on the host.
    sys::Strings sources;
    for (const auto& mount : plan.layout.mounts)
        if (mount.kind == Kind::lasting) sources.push_back(mount.source);
    if (!plan.store.view.empty()) sources.push_back(plan.store.view);
    for (const auto& path : sources)
        plan.layout.mounts.push_back({Kind::writable, path, path, "what lasts for the project"});
    for (auto& file : plan.synced_files)
        if (file.keys.empty() && is_in_view(plan, file.inside)) {
            file.lasting = plan.store.view + file.inside.substr(plan.store.home.size());
            file.original.clear();
        }
}

} // namespace policy
