#include "launcher/live/sessions.hpp"

#include "host/this_host.hpp"
#include "policy/plan/agent_places.hpp"
#include "sys/path.hpp"

#include <filesystem>

namespace launcher {

// Each line is escaped by itself, so the agent's words cannot start one.
std::string Waiting::text() const {
    const policy::SessionInfo& info = askers[0].info;
    const std::string others = askers.size() == 1 ? "" : sys::cat(" and ", askers.size() - 1, " more");
    sys::Strings lines{sys::cat("Session ", info.session, " (", askers[0].place(), others, ", in ",
                                info.project, ") asks for ", target.describe())};
    if (target.is_path() && sys::tidy(asked) != target.text) lines.push_back("  asked as: " + asked);
    if (!why.empty()) lines.push_back(sys::cat("  the agent says: \"", why, "\""));
    for (const auto& note : notes) lines.push_back("  " + note);
    std::ranges::transform(lines, lines.begin(), sys::printable);
    return sys::join(lines, "\n") + "\n";
}

Sessions::Sessions()
    : mailbox(policy::state_directory_of(host::ThisHost())), sandboxes_(mailbox.sandboxes()) {}

std::vector<Waiting> Sessions::waiting() const {
    std::vector<Waiting> all;
    for (const auto& name : mailbox.names("", ".request")) {
        const auto asker = std::ranges::find_if(
            sandboxes_, [&](const auto& it) { return name.starts_with(it.name() + "."); });
        const auto request = mailbox.get<mailbox::Request>(name);
        if (asker == sandboxes_.end() || !request) continue;
        const auto same = std::ranges::find_if(all, [&](const Waiting& it) {
            return it.askers[0].info.session == asker->info.session &&
                   it.target.text == request->target.text && it.target.write == request->target.write;
        });
        if (same == all.end())
            all.push_back({*request, {*asker}, name});
        else
            same->askers.push_back(*asker);
    }
    std::ranges::sort(all, {}, [](const Waiting& it) { return std::pair(it.time, it.file); });
    return all;
}

const mailbox::Presence* Sessions::find(const std::string& session) const {
    const mailbox::Presence* found = nullptr;
    for (const auto& sandbox : sandboxes_)
        if (sandbox.info.session == session && (found == nullptr || sandbox.job.empty())) found = &sandbox;
    return found;
}

// Another project's agent could otherwise catch a grant that is meant for this one, by asking for the same.
std::string Sessions::choose(const Arguments& arguments, const sys::Strings& preferred) const {
    if (!arguments.operand.empty()) {
        if (find(arguments.operand) == nullptr)
            sys::fail("no session ", arguments.operand,
                      " is running; `agent-sandbox ps` lists those that are");
        return arguments.operand;
    }
    const std::string here = std::filesystem::weakly_canonical(arguments.launch.project);
    const auto rank = [&](const mailbox::Presence& it) {
        return std::tuple(sys::within(here, it.info.project) ? it.info.project.size() : 0,
                          sys::contains(preferred, it.info.session), it.job.empty(), it.info.start);
    };
    const mailbox::Presence* best = nullptr;
    for (const auto& sandbox : sandboxes_)
        if (best == nullptr || rank(sandbox) >= rank(*best)) best = &sandbox;
    if (best != nullptr && sys::within(here, best->info.project)) return best->info.session;
    const host::ThisHost host;
    const sys::Strings homes{host.resolve(policy::home_of(host)).path, host.resolve(host.account.home).path};
    if (arguments.launch.is_named || policy::could_be_project(host, homes, here)) return {};
    const std::set<std::string> others(preferred.begin(), preferred.end());
    if (others.size() > 1) sys::fail("several sessions have asked for that; name one with --session");
    return others.empty() ? "" : *others.begin();
}

mailbox::Result Sessions::decide(const std::string& session, mailbox::Decision decision,
                                 const std::vector<mailbox::Presence>& askers) const {
    std::vector<mailbox::Presence> all = sandboxes_;
    std::erase_if(all, [&](const mailbox::Presence& it) { return it.info.session != session; });
    std::vector<mailbox::Presence> awaited = askers.empty() ? std::vector{*find(session)} : askers;
    if (decision.kind == mailbox::Decision::Kind::deny && decision.target.is_host) awaited = all;
    const std::vector<mailbox::Result> results = mailbox.deliver(std::move(decision), all, awaited);
    const auto failed = std::ranges::find(results, false, &mailbox::Result::is_done);
    return failed == results.end() ? results.at(0) : *failed;
}

} // namespace launcher
