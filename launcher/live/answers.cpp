#include "launcher/live/answers.hpp"

#include "host/this_host.hpp"
#include "launcher/live/commands.hpp"
#include "launcher/live/saving.hpp"
#include "policy/plan/agent_places.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

#include <nlohmann/json.hpp>
#include <unistd.h>

namespace launcher {
namespace {

using Kind = mailbox::Decision::Kind;

// The agent could swap a link of its own between the user's look and their answer, so such a link is never
// followed.
policy::Target typed_target(const Arguments& arguments, const std::vector<Waiting>& waiting) {
    const std::string& typed = arguments.target;
    if (looks_like_repository(typed)) return policy::repository_target(typed, arguments.write);
    if (looks_like_host(typed)) {
        if (arguments.write) sys::fail("--write goes with a path; for a file of that name, write ./", typed);
        policy::Target target = policy::host_target(typed);
        const std::string name = sys::host_and_port(target.text).host;
        const auto was_shown = [&](const Waiting& it) {
            return it.target.is_own_host && target.covers(it.target);
        };
        target.is_own_host = name == sys::lower(sys::host_name()) || std::ranges::any_of(waiting, was_shown);
        return target;
    }
    const host::ThisHost host;
    const std::string path = full_path(typed);
    // What a request has shown counts, wherever the path leads by now.
    const auto shown =
        std::ranges::find_if(waiting, [&](const Waiting& it) { return it.target.text == sys::tidy(path); });
    const auto asked = std::ranges::find_if(
        waiting, [&](const Waiting& it) { return sys::tidy(it.asked) == sys::tidy(path); });
    const auto found = shown != waiting.end() ? shown : asked;
    policy::Target target =
        found != waiting.end() ? found->target : policy::path_target(host.resolve(path), false);
    target.write = arguments.write;
    if (shown != waiting.end() || arguments.action == Arguments::Action::deny) return target;
    const sys::Strings homes{host.resolve(policy::home_of(host)).path, host.resolve(host.account.home).path};
    for (const auto& link : target.links)
        if (policy::could_be_project(host, homes, sys::parent(link.first)))
            sys::fail("the way there is the link ", link.first, ", which a sandbox can change; if you mean ",
                      target.text, ", name that");
    return target;
}

} // namespace

bool give_answer(const Sessions& sessions, const Arguments& arguments, const std::string& session,
                 mailbox::Decision decision, const std::vector<mailbox::Presence>& askers) {
    const policy::Target& target = decision.target;
    mailbox::Result result{false, true, ""};
    std::string file;
    const bool wants_saving = decision.is_saved;
    // The file is written first, so that the agent is not told of a saved grant that is not.
    const std::string failure = !decision.is_saved ? "" : sys::error_of([&] {
        policy::Launch launch = arguments.launch;
        if (!session.empty()) launch = {sessions.find(session)->info.project};
        file = save_grant(launch, target);
    });
    decision.is_saved = !file.empty();
    if (!session.empty()) result = sessions.decide(session, decision, askers);

    sys::Strings parts{result.text};
    if (result.is_done) parts[0] += " in session " + session;
    if (!file.empty())
        parts.push_back(sys::cat("saved in ", file, result.is_done ? "" : " for the next launch"));
    if (wants_saving && file.empty() && failure.empty())
        parts.emplace_back("every launch has it, so nothing is saved");
    if (!failure.empty())
        parts.push_back(failure == result.text ? "nothing is saved" : "nothing is saved: " + failure);
    if (result.needs_launch && !wants_saving)
        parts.emplace_back("with --save it holds from the next launch on");
    std::erase(parts, "");
    const std::string text = sys::join(parts, "; ");
    const bool holds = failure.empty() && (result.is_done || (result.needs_launch && wants_saving));
    if (arguments.json)
        sys::write_all(STDOUT_FILENO, sys::to_text({{"session", session},
                                                    {"target", sys::printable(target.text)},
                                                    {"done", result.is_done},
                                                    {"saved", sys::printable(file)},
                                                    {"text", sys::printable(text)}},
                                                   2));
    else
        sys::report(text);
    return holds;
}

int answer_request(const Arguments& arguments) {
    const Sessions sessions;
    std::vector<Waiting> waiting = sessions.waiting();
    const bool allows = arguments.action == Arguments::Action::allow;
    policy::Target target = typed_target(arguments, waiting);
    std::erase_if(waiting, [&](const Waiting& it) { return !target.covers(it.target); });
    sys::Strings asking(waiting.size());
    std::ranges::transform(waiting, asking.begin(),
                           [](const Waiting& it) { return it.askers[0].info.session; });
    const std::string session = sessions.choose(arguments, asking);
    if (session.empty() && !arguments.save)
        sys::fail("no session is running in this project; name one with --session",
                  allows ? ", or grant it for good with --save" : "");

    std::vector<mailbox::Presence> askers;
    for (const auto& it : waiting) {
        if (it.askers[0].info.session != session) continue;
        sys::append(askers, it.askers);
        if (!allows) target.write = it.target.write;
    }
    if (!allows && !target.is_host && askers.empty())
        sys::fail("session ", session, " is not asking for ", target.text,
                  "; a path or repository that it has can be taken back only by ending the session");
    return give_answer(sessions, arguments, session,
                       {allows ? Kind::allow : Kind::deny, target, arguments.save}, askers)
               ? 0
               : 1;
}

} // namespace launcher
