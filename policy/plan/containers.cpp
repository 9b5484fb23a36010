#include "policy/plan/containers.hpp"

#include "host/paths.hpp"
#include "policy/config/container_programs.hpp"
#include "policy/config/credentials.hpp"
#include "policy/config/layer.hpp"

#include <set>

namespace policy {
namespace {

bool has_user_namespaces(const host::Host& host) {
    return std::ranges::none_of(
        std::array{"/proc/sys/user/max_user_namespaces", "/proc/sys/kernel/unprivileged_userns_clone"},
        [&](const char* path) { return host.read(path, SIZE_MAX) == "0\n"; });
}

// A site binds its file systems, by a module's variable or in its config. One that the sandbox lacks would
// make every container fail. A bind is SOURCE[:TARGET[:OPTIONS]].
bool is_missing(const std::string& bind, const Layout& layout, const host::Host& host) {
    if (!bind.starts_with('/')) return false;
    const std::string path = host.try_resolve(sys::before(bind, ':')).path;
    const Mount* mount = layout.mount_of(path);
    const auto lies_in_it = [&](const Mount& other) { return sys::within(other.path, path); };
    return (mount == nullptr || !mount->shows_host()) && std::ranges::none_of(layout.mounts, lies_in_it);
}

std::string visible_binds(const std::string& binds, const Layout& layout, const host::Host& host) {
    sys::Strings entries = sys::split(binds, ',');
    std::erase_if(entries, [&](const std::string& it) { return is_missing(it, layout, host); });
    return sys::join(entries, ",");
}

// The targets of those in the config files.
sys::Strings missing_site_binds(const sys::Strings& programs, const Layout& layout, const host::Host& host) {
    std::set<std::string> prefixes{"/"};
    for (const auto& program : programs)
        prefixes.insert(sys::parent(sys::parent(host.try_resolve(program).path)));
    std::string text;
    for (const auto& prefix : prefixes)
        for (const char* name : container_commands)
            sys::error_of([&] {
                text +=
                    host.read(sys::under(prefix, sys::cat("etc/", name, "/", name, ".conf")), max_config_size)
                        .value_or("") +
                    "\n";
            });
    sys::Strings targets;
    for (const auto& line : sys::lines(text))
        if (const std::string bind(sys::trim(sys::after(line, '=')));
            sys::trim(sys::before(line, '=')) == "bind path" && is_missing(bind, layout, host))
            targets.push_back(sys::before(sys::after(bind, ':'), ':'));
    return targets;
}

// A container inherits the variables that name the certificate bundle, so it needs that file too.
void bind_bundle(Plan& plan, const std::string& prefix) {
    if (plan.injection.bundles.empty()) return;
    sys::Environment& set = plan.variables.set;
    sys::Strings binds = sys::split(sys::lookup(set, prefix + "BIND"), ',');
    binds.push_back(sys::cat(plan.injection.bundles[0], ":", inside::authority));
    set[prefix + "BIND"] = sys::join(binds, ",");
    for (const char* name : trust_variables)
        set.emplace(sys::cat(sys::before(prefix, '_'), "ENV_", name), inside::authority);
}

} // namespace

sys::Strings container_programs_of(const Session& session, const host::Host& host, const PlanInputs& inputs) {
    return sys::concat(session.container_programs,
                       inputs.is_step ? find_container_programs(host, host::default_path) : sys::Strings{});
}

std::string obstacle_to_containers(const Session& session, const host::Host& host, const PlanInputs& inputs) {
    const Value& wanted = session.policy.value("containers");
    if (wanted.text == "off") return sys::cat(reason_of("containers", wanted), " is \"off\"");
    if (wanted.text == "auto" && container_programs_of(session, host, inputs).empty())
        return "it was neither on PATH nor a module at the launch; set containers = \"on\"";
    if (!has_user_namespaces(host))
        return sys::cat("it needs unprivileged user namespaces, which are off on ", host.name,
                        "; a setuid installation cannot do without them here");
    if (inputs.backend != BackendKind::native)
        return sys::cat("it needs the native backend and its user namespaces, and this sandbox has ",
                        name_of(inputs.backend));
    return {};
}

void direct_containers(Plan& plan, const Session& session, const host::Host& host) {
    const sys::Strings missing =
        missing_site_binds(container_programs_of(session, host, plan.inputs), plan.layout, host);
    sys::Environment& set = plan.variables.set;
    for (const std::string prefix : {"APPTAINER_", "SINGULARITY_"}) {
        set[prefix + "USERNS"] = "1"; // no setuid program takes effect inside
        if (plan.layout.mount_of("/dev/fuse") == nullptr) set[prefix + "UNSQUASH"] = "1";
        if (!missing.empty())
            set.emplace(
                prefix + "NO_MOUNT",
                sys::join(sys::concat(sys::split(sys::lookup(host.environment, "APPTAINER_NO_MOUNT"), ','),
                                      missing),
                          ","));
        // Each rank has a user namespace of its own, and so cannot read the others' memory.
        for (const auto& [name, value] : {std::pair{"OMPI_MCA_btl_vader_single_copy_mechanism", "none"},
                                          {"OMPI_MCA_smsc", "^cma"},
                                          {"UCX_POSIX_USE_PROC_LINK", "n"}})
            if (plan.inputs.is_step) set.emplace(sys::cat(sys::before(prefix, '_'), "ENV_", name), value);
        for (const auto& name : {prefix + "BIND", prefix + "BINDPATH"})
            if (host.environment.contains(name))
                set.emplace(name, visible_binds(host.environment.at(name), plan.layout, host));
        bind_bundle(plan, prefix);
        // Without these, the cache is in the private home and the rest in /tmp.
        for (const auto& name : {prefix + "CACHEDIR", prefix + "TMPDIR", prefix + "CONFIGDIR",
                                 sys::cat("NXF_", prefix, "CACHEDIR")}) {
            if (!host.environment.contains(name)) continue;
            const Mount* mount =
                plan.layout.mount_of(host.try_resolve(sys::under("/", host.environment.at(name))).path);
            if (mount == nullptr || (!mount->keeps_writes() && mount->kind != Mount::Kind::scratch))
                plan.variables.removed.push_back(name);
        }
    }
}

} // namespace policy
