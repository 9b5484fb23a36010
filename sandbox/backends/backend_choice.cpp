#include "sandbox/backends/backend_choice.hpp"

#include "policy/model/syscalls.hpp"
#include "sandbox/backends/exhaustion.hpp"
#include "sandbox/backends/fallback/fallback_backend.hpp"
#include "sandbox/backends/native/native_backend.hpp"
#include "sandbox/confine/landlock.hpp"
#include "seccomp/notification.hpp"
#include "sys/path.hpp"
#include "sys/spawn.hpp"

#include <unistd.h>

namespace sandbox {
namespace {

using policy::BackendKind;

std::optional<Obstacle> obstacle_to_program(BackendKind backend, const policy::Policy& policy) {
    const std::string name = policy::name_of(backend);
    const std::string program = program_of(backend, policy);
    if (program.empty() || access(program.c_str(), X_OK) < 0)
        return Obstacle{"it is not installed",
                        sys::cat("install it, or give its path in the setting ", name)};
    sys::Strings words = sys::words(backend == BackendKind::bwrap
                                        ? "bwrap --unshare-pid --as-pid-1 --ro-bind / / --proc /proc"
                                        : "firejail --quiet --noprofile --writable-var --keep-var-tmp "
                                          "--keep-fd=all --deterministic-shutdown");
    sys::append(words, {host::own_program("keeper"), "probe"});
    const auto [process, status, output] =
        sys::run_and_capture({program, words, {}, {-1, sys::captured, sys::captured}});
    const std::string printed(sys::trim(output));
    refuse_exhaustion(error_in_message(printed), "user pid mnt");
    if (status != 0 || !sys::includes(printed, "pid:["))
        return Obstacle{printed.empty() ? "it fails" : sys::before(printed, '\n'),
                        backend == BackendKind::bwrap ? "the admin can allow it user namespaces"
                                                      : "it must be version 0.9.72 or later, and setuid"};
    if (sys::includes(printed, own_pid_namespace()))
        return Obstacle{
            "it runs commands unconfined here, as it does wherever it believes that it is in a container",
            "use another backend"};
    return std::nullopt;
}

} // namespace

std::string program_of(BackendKind backend, const policy::Policy& policy) {
    if (backend != BackendKind::bwrap && backend != BackendKind::firejail) return {};
    if (const std::string& named =
            backend == BackendKind::bwrap ? policy.text("bwrap") : policy.text("firejail");
        !named.empty())
        return named;
    for (const char* directory : {"/usr/local/bin", "/usr/bin"})
        if (std::string path = sys::under(directory, policy::name_of(backend));
            access(path.c_str(), X_OK) == 0)
            return path;
    return {};
}

Obstacle obstacle_in(const sys::Error& keeper_failure) {
    refuse_exhaustion(keeper_failure, "user pid mnt");
    return {keeper_failure.what(), "the admin can allow unprivileged user namespaces, or load our AppArmor "
                                   "profile (see docs/backends.md)"};
}

std::optional<Obstacle> obstacle_to_native() try {
    const NativeBackend trial(NativeBackend::Privilege::user_namespace);
    return std::nullopt;
} catch (const sys::Error& error) {
    return obstacle_in(error);
}

std::optional<Obstacle> obstacle_to(BackendKind backend, const policy::Policy& policy) {
    if (backend == BackendKind::native) return obstacle_to_native();
    if (backend == BackendKind::landlock && landlock_version() < 1)
        return Obstacle{"this kernel has no Landlock",
                        "it needs Linux 5.13, with landlock in the lsm= boot parameter"};
    // Under these backends the host's sockets are visible, and only the broker can keep the sandbox from
    // them.
    if (policy::relocates(backend) && !seccomp::can_notify(seccomp::Tracer::ancestor))
        return Obstacle{"seccomp notification does not work here",
                        "it needs Linux 5.9, and kernel.yama.ptrace_scope below 2"};
    if (sys::Strings ignored; policy::relocates(backend) &&
                              !sys::contains(policy::plan_syscalls(policy, ignored), "io_uring_setup"))
        return Obstacle{"io_uring would pass its broker", "take io_uring_setup out of allowed_syscalls"};
    return backend == BackendKind::landlock ? std::nullopt : obstacle_to_program(backend, policy);
}

void choose_backend(const policy::Policy& policy, const std::optional<Obstacle>& to_native,
                    policy::PlanInputs& inputs) {
    const policy::Value& wanted = policy.value("sandbox_backend");
    inputs.landlock_version = landlock_version();
    sys::Strings reasons;
    for (const BackendKind backend : policy::backends) {
        const std::string name = policy::name_of(backend);
        if (wanted.text != "auto" && wanted.text != name) continue;
        if (wanted.text == "auto" && policy::is_weaker(backend, inputs.weakest_backend))
            sys::fail("this node has only backends that are weaker than the launch's: ",
                      sys::join(reasons, "; "), "; to allow one, name it in sandbox_backend");
        if (wanted.text == "auto" && !policy::provides(backend, "protected_paths") &&
            !policy.list("protected_paths").empty()) {
            reasons.push_back(sys::cat(
                name,
                ": it cannot cover protected_paths, so it is used only if you name it, as with --backend ",
                name));
            continue;
        }
        if (const auto obstacle = backend == BackendKind::native ? to_native : obstacle_to(backend, policy)) {
            reasons.push_back(sys::cat(name, ": ", obstacle->problem));
            if (wanted.text == "auto") continue;
            sys::fail(policy::reason_of("sandbox_backend", wanted), ": cannot use ", reasons[0], "; ",
                      obstacle->remedy);
        }
        inputs.backend = backend;
        inputs.has_user_namespace = !policy::relocates(backend);
        if (backend == BackendKind::native) return;
        if (!reasons.empty())
            inputs.backend_warning =
                sys::cat("using the ", name, " backend, and not ", sys::join(reasons, "; nor "));
        inputs.root = sys::under(host::roots_directory(getuid()), sys::random_token());
        inputs.captures = {false, false, seccomp::can_notify(seccomp::Tracer::ancestor), false,
                           backend != BackendKind::landlock && !inputs.is_step};
        return;
    }
    sys::fail("no backend works here: ", sys::join(reasons, "; "),
              "; `agent-sandbox doctor` has the remedies");
}

} // namespace sandbox
