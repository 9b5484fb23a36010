#include "sandbox/granter/grants.hpp"

#include "host/paths.hpp"
#include "host/this_host.hpp"
#include "policy/network/closed_hosts.hpp"
#include "sandbox/capture/network_namespace.hpp"
#include "sandbox/store/placeholders.hpp"
#include "sys/namespaces.hpp"
#include "sys/path.hpp"
#include "sys/syn.hpp"

#include <csignal>
#include <filesystem>

#include <sys/wait.h>

namespace sandbox {
namespace {

constexpr std::chrono::seconds time_for_child{60};

// Runs WORK in a child, since the agent has chosen the path or the name, whose server may never answer.
template <class T>
T in_child(const std::function<T()>& work) {
    struct Outcome {
        std::string error;
        T value;
    };
    const sys::Child child = sys::fork_connected([&](int parent) {
        Outcome outcome;
        outcome.error = sys::error_of([&] { outcome.value = work(); });
        sys::send(parent, outcome);
        return 0;
    });
    const auto message = sys::wait_readable({child.socket.get()}, time_for_child)
                             ? sys::receive_message(child.socket.get())
                             : std::nullopt;
    kill(child.process, SIGKILL);
    waitpid(child.process, nullptr, message ? 0 : WNOHANG);
    if (!message) sys::fail("looking it up takes too long; its server may be down");
    auto outcome = sys::decode<Outcome>(message->bytes);
    if (!outcome.error.empty()) sys::fail(outcome.error);
    return std::move(outcome.value);
}

// Looks up a path that the agent has chosen. Any way back up, or through what is blocked, would let it probe
// the host by which answer it gets. `request` has followed the sandbox's own links already.
host::Route route_for(const std::string& asked, const policy::Rules& rules, const host::Host& host) {
    const std::string path = sys::tidy(std::filesystem::path(asked).lexically_normal().string());
    const auto is_closed = [&](const std::string& step) {
        return policy::restriction_on(rules, step, true) != nullptr ||
               sys::within_any(step, {"/proc", "/dev"});
    };
    if (is_closed(path)) return {path};
    host::Route route = host.try_resolve(path);
    for (const auto& link : route.links)
        if (const policy::Mount* mount = rules.layout.mount_of(link.path);
            is_closed(link.path) || (mount != nullptr && mount->kind == policy::Mount::Kind::writable))
            sys::fail(asked,
                      " cannot be granted: the way there is a link that is blocked, or the sandbox's own");
    return route;
}

// The rules allow the name, so looking it up tells nobody more than the sandbox could.
bool leads_to_closed_host(const policy::Rules& rules, const policy::Target& target) {
    if (target.text.starts_with('@') || rules.network.mode == policy::Network::Mode::open) return false;
    const auto [name, port] = sys::host_and_port(target.text);
    policy::Destination destination = policy::Destination::of(name, port.value_or(0));
    const policy::ClosedHosts closed(rules.network, sys::own_addresses());
    const policy::NetworkRules engine(rules.policy);
    return std::ranges::any_of(sys::look_up(name), [&](const sys::IpAddress& address) {
        destination.address = address;
        return closed.closes(destination, engine);
    });
}

} // namespace

policy::Rules& Grants::rules() {
    if (!rules_) {
        const policy::Plan& plan = served_.plan;
        const policy::Layout& layout = policy::relocates(plan.backend) ? plan.relocated : plan.layout;
        rules_ = sys::decode<policy::Rules>(
            layout.mount_of(sys::lookup(plan.variables.set, inside::root_variable) + inside::rules)->source);
    }
    return *rules_;
}

Grants::Examined Grants::examine_host(const std::string& asked) {
    Examined examined;
    policy::Target& target = examined.request.target = policy::host_target(asked);
    const bool passes_rules = policy::is_granted(rules(), target);
    const bool is_closed = passes_rules && leads_to_closed_host(rules(), target);
    target.is_own_host = is_closed;
    examined.is_granted = passes_rules && !is_closed;
    if (examined.is_granted) return examined;
    if (!target.text.starts_with('@'))
        examined.request.notes.push_back(
            sys::cat("it is blocked by ", is_closed ? policy::ClosedHosts::rule
                                                    : policy::explain_host(rules(), target.text).rule.text));
    const policy::Destination destination = policy::Destination::of(sys::host_and_port(target.text).host, 0);
    if (is_closed || destination.name == "localhost" ||
        (destination.address && destination.address->is_loopback()))
        examined.request.notes.emplace_back(
            "WARNING: a server there, such as a notebook, may run commands outside the sandbox");
    policy::grant_host(session_, rules(), target);
    return examined;
}

Grants::Examined Grants::examine_path(const std::string& asked, bool write) {
    if (!asked.starts_with('/') || sys::includes(asked, '\0')) sys::fail("the request is malformed");
    const host::ThisHost host(served_.environment);
    Examined examined;
    const host::Route route = route_for(asked, rules(), host);
    const policy::Target& target = examined.request.target = policy::path_target(route, write);
    examined.is_granted = policy::is_granted(rules(), target);
    if (examined.is_granted) return examined;
    try {
        const policy::Plan plan = policy::grant_path(session_, target, host, served_.plan.inputs);
        examined.request.notes = policy::notes_on(target, policy::rules_of(session_, host, plan), host);
    } catch (const sys::Error& error) {
        // The agent must not learn which of the hidden paths exist, or where a link leads.
        if (error.code() != ENOENT) sys::fail(sys::replace_all(error.what(), target.text, asked));
        examined.request.notes = {error.what()};
    }
    return examined;
}

Grants::Examined Grants::examine_repository(const std::string& asked, bool write) {
    Examined examined;
    const policy::Target& target = examined.request.target = policy::repository_target(asked, write);
    examined.is_granted = policy::is_granted(rules(), target);
    if (write) examined.request.notes.emplace_back("it can then change or delete any branch that you can");
    if (!target.text.starts_with("git@") && !target.text.starts_with("ssh://git@"))
        examined.request.notes.emplace_back(
            "WARNING: that may be a login of yours, where git runs as you, and so do the repository's hooks");
    policy::grant_repository(session_, rules(), target);
    return examined;
}

// The child tries the grant on its own copy of the session.
Grants::Examined Grants::examine(const policy::Request& request) try {
    return in_child<Examined>([&] {
        if (request.kind == policy::Request::Kind::host) return examine_host(request.target);
        return request.kind == policy::Request::Kind::repository
                   ? examine_repository(request.target, request.write)
                   : examine_path(request.target, request.write);
    });
} catch (const sys::Error& error) {
    return {error.what()};
}

void Grants::allow_host(const policy::Target& target) {
    policy::Session session = session_;
    policy::Rules after = rules();
    policy::grant_host(session, after, target);
    const std::vector<sys::Fd>& namespaces = served_.join_info.namespaces;
    for (const auto& text : after.network.loopback) {
        if (after.network.capture != policy::Network::Capture::own_namespace ||
            sys::contains(open_loopback_, text))
            continue;
        const sys::HostAndPort parts = sys::host_and_port(text);
        const sys::IpEndpoint endpoint{sys::ip(parts.host.c_str()), parts.port.value_or(0)};
        if (!endpoint.address.is_v4() && !sys::has_ipv6()) continue;
        const auto make_inside = [&](const std::function<sys::Fd()>& make) {
            listeners_.push_back(sys::socket_in(namespaces.at(user_namespace).get(),
                                                namespaces.at(network_namespace).get(), make));
        };
        sys::with_context(target.describe() + " cannot be granted while the sandbox uses that port itself",
                          [&] { make_inside([&] { return listen_and_hold(endpoint); }); });
        make_inside([&] { return sys::watch_syns(endpoint); });
        open_loopback_.push_back(text);
    }
    session_ = std::move(session);
    rules_ = std::move(after);
}

mailbox::Result Grants::allow_path(const policy::Target& target) {
    // An entry for reading would make a writable path read-only in later jobs.
    if (policy::is_granted(rules(), target)) return {true, false, target.describe() + " is granted already"};
    struct State {
        std::string obstacle; // to a live mount
        policy::Session session;
        policy::Rules rules;
    };
    auto state = in_child<State>([&] {
        policy::Plan plan;
        policy::Rules after = rules();
        {
            const host::ThisHost host(served_.environment);
            plan = policy::grant_path(session_, target, host, served_.plan.inputs);
        }

        const std::string obstacle = sys::error_of([&] {
            const policy::Graft graft = policy::plan_graft(after.layout, plan, target.text);
            std::erase_if(plan.creations,
                          [&](const policy::Creation& it) { return !sys::within(it.path, target.text); });
            const Placeholders placeholders(session_, plan);
            served_.grafter.attach(graft, served_.join_info.namespaces);
        });
        after.policy.list(target.key()) = session_.policy.list(target.key());
        after.restrictions = plan.restrictions;
        return State{obstacle, session_, after};
    });
    if (!state.obstacle.empty())
        return {false, true,
                sys::cat(target.describe(), " cannot be added to a running sandbox: ", state.obstacle)};
    session_ = std::move(state.session);
    rules_ = std::move(state.rules);
    return {true, false, target.describe() + " is granted"};
}

mailbox::Result Grants::apply(const mailbox::Decision& decision, unsigned long number) try {
    const policy::Target& target = decision.target;
    session_.last_decision = std::max(session_.last_decision, number);
    if (decision.kind != mailbox::Decision::Kind::allow) {
        if (target.is_host) policy::deny_host(session_, rules(), target);
        return {true, false, target.describe() + " is denied by the user"};
    }
    if (target.is_path()) return allow_path(target);
    if (target.is_host)
        allow_host(target);
    else
        policy::grant_repository(session_, rules(), target);
    return {true, false, target.describe() + " is granted"};
} catch (const sys::Error& error) {
    return {false, false, error.what()};
}

// In the rules, a protected path that was missing counts as a mount. It has no source.
Order Grants::order() {
    Order order{Order::Kind::adopt, "", session_, rules().layout, rules().restrictions};
    std::erase_if(order.layout.mounts, [](const policy::Mount& it) {
        return it.kind == policy::Mount::Kind::held && it.source.empty();
    });
    return order;
}

} // namespace sandbox
