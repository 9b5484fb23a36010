// firejail starts from all of the host's files. A whitelist line empties its top directory, or the home
// directory, of all else.
#include "host/this_host.hpp"
#include "sandbox/backends/fallback/translation.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <set>

namespace sandbox {
namespace {

using Kind = policy::Mount::Kind;

bool can_name(const std::string& path) {
    return path.find_first_of("\\&!?\"<>%^{};,*[]#$~") == std::string::npos && !sys::includes(path, "  ") &&
           !path.ends_with(' ') && sys::printable(path) == path;
}

class Profile {
public:
    Profile(const policy::Layout& layout, const std::vector<policy::Restriction>& restrictions)
        : layout_(layout), restrictions_(restrictions) {}

    void add(std::string_view verb, const std::string& path) {
        if (!can_name(path))
            sys::fail("firejail cannot take the path ", path, "; rename it, or use another backend");
        if (const std::string line = sys::cat(verb, " ", path, "\n"); lines_.insert(line).second)
            text += line;
    }

    // Hides all that is not granted in DIRECTORY.
    void empty(const std::string& directory) {
        if (shows(directory) && !holds_partly_hidden(directory)) return;
        add("whitelist", sys::under(directory, ".agent-sandbox-nothing"));
        if (shows(directory)) show(directory);
        for (const auto& mount : layout_.mounts)
            if (sys::within(mount.path, directory) && mount.is_host_path() && !shows(sys::parent(mount.path)))
                show(mount.path);
        for (const auto& mount : layout_.mounts)
            if (sys::within(mount.path, directory) && mount.kind == Kind::link &&
                shows(sys::under(sys::parent(mount.path), mount.source)))
                add("whitelist", mount.path);
    }

    // The same, entry by entry, where firejail has no whitelist.
    void cover(const std::string& path) {
        const auto is_in_it = [&](const policy::Mount& mount) {
            return mount.is_host_path() && sys::within(mount.path, path);
        };
        if (shows(path) || sys::read_link(path) || path == "/run/firejail") return;
        if (path != "/run" && std::ranges::none_of(layout_.mounts, is_in_it)) {
            add("blacklist", path);
            return;
        }
        for (const auto& name : sys::list_directory(path)) cover(sys::under(path, name));
    }

    // A pin is a mount here, so a rename across it becomes a copy.
    void restrict() {
        std::map<std::string, sys::Strings> verbs;
        for (const auto& path : layout_.pins)
            if (!sys::read_link(path)) verbs[path] = {"read-only", "read-write"};
        for (const auto& mount : layout_.mounts) {
            const auto is_its = [&](const policy::Restriction& rule) {
                return rule.hidden && rule.path == mount.path;
            };
            const bool covers_host = mount.kind == Kind::sealed || mount.is_private() || mount.filtered ||
                                     (mount.kind == Kind::text && std::ranges::any_of(restrictions_, is_its));
            if (mount.is_host_path())
                verbs[mount.path] = {mount.kind == Kind::writable ? "read-write" : "read-only"};
            if (covers_host && shows(sys::parent(mount.path)))
                verbs[mount.path] = {holds_grant(mount.path) ? "" : "blacklist"};
        }
        for (const auto& [path, list] : verbs)
            for (const auto& verb : list) verb.empty() ? cover(path) : add(verb, path);
    }

    std::string text;

private:
    // firejail cannot hide a directory and show a part of it, as it must for the private homes of projects.
    // So what lies beside the way to such a directory is shown entry by entry.
    void show(const std::string& path) {
        if (!holds_partly_hidden(path)) {
            add("whitelist", path);
            return;
        }
        for (const auto& name : sys::list_directory(path)) {
            const std::string entry = sys::under(path, name);
            // A whitelist line for a link would also show its target.
            if (can_name(entry) && shows(entry) && shows(host::ThisHost().resolve(entry).path)) show(entry);
        }
    }

    [[nodiscard]] bool holds_partly_hidden(const std::string& path) const {
        return std::ranges::any_of(restrictions_, [&](const policy::Restriction& rule) {
            const policy::Mount* above = layout_.mount_of(sys::parent(rule.path));
            return rule.hidden && rule.path != path && sys::within(rule.path, path) && above != nullptr &&
                   above->kind == Kind::read_only && holds_grant(rule.path);
        });
    }

    [[nodiscard]] bool holds_grant(const std::string& path) const {
        return std::ranges::any_of(
            layout_.mounts, [&](const auto& it) { return it.is_host_path() && sys::within(it.path, path); });
    }

    [[nodiscard]] bool shows(const std::string& path) const {
        const policy::Mount* mount = layout_.mount_of(path);
        return mount != nullptr && mount->shows_host();
    }

    const policy::Layout& layout_;
    const std::vector<policy::Restriction>& restrictions_;
    std::set<std::string> lines_;
};

} // namespace

Translation for_firejail(const std::string& program, const policy::Plan& plan, const policy::Layout& layout,
                         const std::string& home) {
    if (layout.mount_of("/tmp")->shows_host() || !plan.private_ipc)
        sys::fail("firejail cannot share the host's /tmp or IPC; set private_tmp and private_ipc, or use "
                  "another backend");
    Profile profile(layout, plan.restrictions);
    for (const auto& name : sys::list_directory("/")) {
        const std::string top = "/" + name;
        if (top == "/proc" || top == "/dev" || sys::read_link(top)) continue;
        const bool is_directory = S_ISDIR(sys::status_of(sys::open_exact(top).get()).st_mode);
        if (is_directory && !sys::is_one_of(top, "/run /sys /usr /root /lost+found"))
            profile.empty(top);
        else
            profile.cover(top);
    }
    profile.empty(home);
    profile.add("whitelist", plan.root);
    profile.restrict();
    profile.add("read-only", plan.root + inside::directory);
    const std::string file = plan.root + "/firejail.profile";
    sys::create_file(file, profile.text, 0600);

    Translation result{sys::words(
        "--quiet --allusers --caps.drop=all --nonewprivs --ipc-namespace --deterministic-shutdown "
        "--writable-var --keep-var-tmp --private-dev --nodvd --noinput --nosound --notv --nou2f --novideo")};
    result.words.insert(result.words.begin(), program);
    sys::append(result.words, {"--profile=" + file, sys::cat("--keep-fd=", keeper_socket)});
    if (plan.network.capture == policy::Network::Capture::own_namespace)
        result.words.emplace_back("--net=none");
    return result;
}

} // namespace sandbox
