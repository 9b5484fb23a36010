#include "host/this_host.hpp"
#include "launcher/arguments.hpp"
#include "launcher/channel.hpp"
#include "launcher/config_files.hpp"
#include "launcher/home.hpp"
#include "launcher/live/commands.hpp"
#include "launcher/reports.hpp"
#include "launcher/review.hpp"
#include "launcher/snapshots.hpp"
#include "sandbox/run/inside.hpp"
#include "seccomp/filter.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/spawn.hpp"

#include <unistd.h>

namespace launcher {
namespace {

using Action = Arguments::Action;

using ToNative = std::optional<sandbox::Obstacle>;

policy::Rules rules_for(const host::Host& host, const Arguments& arguments, const ToNative& to_native) {
    if (sandbox::is_inside_sandbox()) return current_rules();
    const Prepared prepared = prepare(host, arguments.launch, to_native);
    return policy::rules_of(prepared.session, host, prepared.plan);
}

// A name like data.csv could be either, so a file that exists wins.
bool names_host(const std::string& target) {
    return looks_like_host(target) && !sys::includes(target, '@') && access(target.c_str(), F_OK) < 0;
}

policy::Explanation explain(const host::Host& host, const policy::Rules& rules, const std::string& target) {
    if (target.starts_with('$') && sys::is_variable_name(target.substr(1))) {
        const auto set = host.environment.find(target.substr(1));
        return policy::explain_variable(
            rules, target.substr(1),
            set == host.environment.end() ? std::nullopt : std::optional<std::string_view>(set->second));
    }
    if (names_host(target)) return policy::explain_host(rules, target);
    const bool expands = target.starts_with('~') || target.starts_with('$');
    const std::string path =
        expands ? policy::expand(target, {policy::Author::user, policy::home_of(host), host.environment})
                : target;
    return policy::explain_path(rules, host.resolve(sys::under(sys::current_directory(), path)).path);
}

std::string report_plan(const host::Host& host, const Arguments& arguments, const ToNative& to_native) {
    const Prepared prepared = prepare(host, arguments.launch, to_native);
    seccomp::compile_filter(prepared.plan.denied_syscalls);
    if (const std::string notice = describe_path_rules(prepared.session.policy);
        !notice.empty() && !arguments.json)
        sys::report(notice);
    if (!arguments.json) report_all(prepared.warnings);
    return arguments.action == Action::dry_run ? show_plan(prepared, arguments.command, arguments.json)
                                               : show_check(prepared, arguments.json);
}

// Needs no valid project, so it works anywhere.
std::string report_policy(const host::Host& host, const Arguments& arguments) {
    if (sandbox::is_inside_sandbox()) return show_policy(current_rules().policy, arguments.json);
    sys::Strings warnings;
    const policy::Session session =
        policy::load_session(host, host::this_installation(), arguments.launch, warnings);
    report_all(warnings);
    return show_policy(session.policy, arguments.json);
}

std::string report_home(const Arguments& arguments, const ToNative& to_native) {
    const Prepared prepared = prepare(host::ThisHost(), arguments.launch, to_native);
    if (arguments.reset) reset_home(prepared);
    return show_home(prepared, arguments.json);
}

std::string answer(const Arguments& arguments) {
    const ToNative to_native = sandbox::is_inside_sandbox() ? std::nullopt : sandbox::obstacle_to_native();
    if (arguments.action == Action::home) return report_home(arguments, to_native);
    const host::ThisHost host;
    if (arguments.action == Action::changes || arguments.action == Action::undo)
        compare_or_undo(prepare(host, arguments.launch, to_native), arguments);
    switch (arguments.action) {
    case Action::explain:
        return show_explanation(explain(host, rules_for(host, arguments, to_native), arguments.operand),
                                arguments.json);
    case Action::config_show: return report_policy(host, arguments);
    case Action::config_init: config_init(host); return {};
    case Action::config_import: config_import(host, arguments.operand); return {};
    default: return report_plan(host, arguments, to_native);
    }
}

[[noreturn]] void oversee(sys::Strings words) {
    words.insert(words.begin(), host::own_program("overseer"));
    errno = sys::execute(words, sys::current_environment());
    sys::fail_errno("cannot run ", words[0]);
}

int examine(const Arguments& arguments) {
    const Findings findings =
        (arguments.action == Action::doctor ? doctor : verify)(arguments.launch, arguments.with_jobs);
    sys::write_all(STDOUT_FILENO, show_findings(findings, arguments.json));
    return std::ranges::any_of(findings, &Finding::is_failure) ? 1 : 0;
}

} // namespace
} // namespace launcher

int main(int argc, char** argv) {
    return sys::guarded([&] {
        using launcher::Action;
        const auto arguments = launcher::parse_arguments({argv + 1, argv + argc});
        if (arguments.action == Action::none) return 0;
        if (arguments.action == Action::request) return launcher::request(arguments);
        if (arguments.action != Action::explain && arguments.action != Action::config_show &&
            sandbox::is_inside_sandbox())
            sys::fail(
                "this is a sandbox already; only `request`, `explain` and `config show` work inside one");
        const mode_t users_umask = sys::allow_owner_in_umask();
        if (arguments.action == Action::run)
            launcher::run(arguments.launch, arguments.command, arguments.publications, users_umask);
        if (arguments.action == Action::channel) launcher::start_channel(arguments, users_umask);
        if (arguments.action == Action::oversee) launcher::oversee(arguments.command);
        if (arguments.action == Action::requests) return launcher::list_requests(arguments);
        if (arguments.action == Action::allow || arguments.action == Action::deny)
            return launcher::answer_request(arguments);
        if (arguments.action == Action::enter) return launcher::enter(arguments);
        if (arguments.action == Action::review) {
            const auto to_native = sandbox::obstacle_to_native();
            const auto prepared = launcher::prepare(host::ThisHost(), arguments.launch, to_native);
            return launcher::review(prepared, arguments);
        }
        if (arguments.action == Action::doctor || arguments.action == Action::verify)
            return launcher::examine(arguments);
        sys::write_all(STDOUT_FILENO, launcher::answer(arguments));
        return 0;
    });
}
