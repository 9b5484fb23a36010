// `agent-sandbox requests`: the list of what waits, and the questions about it.
#include "launcher/live/answers.hpp"
#include "launcher/live/commands.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

#include <iostream>
#include <thread>

#include <nlohmann/json.hpp>
#include <termios.h>
#include <unistd.h>

namespace launcher {
namespace {

std::string command_for(const Waiting& waiting) {
    return sys::printable(sys::cat("  to grant it: agent-sandbox allow --session ",
                                   waiting.askers[0].info.session, waiting.target.write ? " --write " : " ",
                                   sys::shell_quote(waiting.target.text))) +
           "\n";
}

sys::Json json_of(const Waiting& waiting) {
    const mailbox::Presence& asker = waiting.askers[0];
    sys::Strings notes = waiting.notes;
    std::ranges::transform(notes, notes.begin(), sys::printable);
    const char* kind = waiting.target.is_host ? "host" : "repository";
    return {{"session", asker.info.session},
            {"project", sys::printable(asker.info.project)},
            {"host", asker.host},
            {"job", asker.job},
            {"kind", waiting.target.is_path() ? "path" : kind},
            {"target", sys::printable(waiting.target.text)},
            {"write", waiting.target.write},
            {"asked", sys::printable(waiting.asked)},
            {"why", sys::printable(waiting.why)},
            {"notes", notes},
            {"time", waiting.time}};
}

// None at the end of the input. What was typed before the question is no answer to it.
std::optional<mailbox::Decision> ask(const policy::Target& target) {
    using Kind = mailbox::Decision::Kind;
    for (std::string line;;) {
        tcflush(STDIN_FILENO, TCIFLUSH);
        sys::write_all(STDOUT_FILENO, sys::printable(sys::cat("Grant ", target.describe(),
                                                              " for this session, always, or no? [s/a/n] ")));
        if (!std::getline(std::cin, line)) return std::nullopt;
        const std::string word = sys::lower(sys::trim(line));
        if (sys::is_one_of(word, "s session y yes")) return mailbox::Decision{Kind::allow, target};
        if (sys::is_one_of(word, "a always")) return mailbox::Decision{Kind::allow, target, true};
        if (sys::is_one_of(word, "n no")) return mailbox::Decision{Kind::deny, target};
    }
}

std::vector<Waiting> selected(const Sessions& sessions, const Arguments& arguments) {
    std::vector<Waiting> waiting = sessions.waiting();
    std::erase_if(waiting, [&](const Waiting& it) {
        return !arguments.operand.empty() && it.askers[0].info.session != arguments.operand;
    });
    return waiting;
}

int follow(const Arguments& arguments) {
    const bool asks = !arguments.json && isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0;
    if (asks) sys::report("waiting for requests; Ctrl-C ends this");
    const mailbox::Mailbox mailbox = Sessions().mailbox;
    for (sys::Strings shown;; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
        const auto is_shown = [&](const std::string& file) { return sys::contains(shown, file); };
        if (std::ranges::all_of(mailbox.names("", ".request"), is_shown)) continue;
        const Sessions sessions;
        const std::vector<Waiting> waiting = selected(sessions, arguments);
        const auto next = std::ranges::find_if_not(waiting, is_shown, &Waiting::file);
        if (next == waiting.end()) continue;
        shown.push_back(next->file);
        const std::string text = asks ? "\a\n" + next->text() : next->text() + command_for(*next);
        sys::write_all(STDOUT_FILENO, arguments.json ? sys::to_text(json_of(*next)) : text);
        if (!asks) continue;
        const auto decision = ask(next->target);
        if (!decision) return 0;
        const Sessions now;
        if (const std::string& session = next->askers[0].info.session; now.find(session) == nullptr)
            sys::report("that session has ended");
        else
            give_answer(now, arguments, session, *decision, next->askers);
    }
}

} // namespace

int list_requests(const Arguments& arguments) {
    if (arguments.follow) return follow(arguments);
    sys::Json listed = sys::Json::array();
    std::string text;
    for (const auto& waiting : selected(Sessions(), arguments)) {
        listed.push_back(json_of(waiting));
        text += waiting.text() + command_for(waiting);
    }
    sys::write_all(STDOUT_FILENO, arguments.json ? sys::to_text({{"requests", listed}}, 2) : text);
    if (text.empty() && !arguments.json) sys::report("no request is waiting");
    return 0;
}

} // namespace launcher
