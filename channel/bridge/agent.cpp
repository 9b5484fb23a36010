// How the bridge starts the agent, talks to it, and starts it again.
#include "channel/bridge/bridge.hpp"

#include <fcntl.h>

namespace channel {
namespace {

using namespace std::chrono_literals;
constexpr unsigned max_crashes = 6, max_wakeups = 10;
constexpr size_t max_backlog = 100, max_unwritten = 1U << 20, errors_kept = 1000, max_reason_size = 2000;
constexpr size_t max_error_lines = 1000, max_piece_size = 128U << 10;
constexpr Duration time_to_start = 120s, healthy_time = 600s, long_turn = 30s;

gateway::Socket socket_of(sys::Fd& fd) {
    fcntl(fd.get(), F_SETFL, O_NONBLOCK);
    return gateway::Socket(std::move(fd));
}

} // namespace

Task<> Bridge::write_agent(std::shared_ptr<Agent> agent) {
    try {
        while (!agent->acp.output.empty()) co_await agent->stdio.write(std::exchange(agent->acp.output, {}));
    } catch (const std::exception&) {
        agent->acp.output.clear();
        shutdown(agent->stdio.get(), SHUT_RDWR); // so that the reader sees the end
    }
    agent->is_written_to = false;
}

Task<> Bridge::read_errors(std::shared_ptr<Agent> agent, gateway::Socket errors) {
    for (size_t count = 0;;) {
        const std::string piece = co_await errors.read(SIZE_MAX, Duration());
        if (piece.empty()) break;
        for (const auto& line : count < max_error_lines ? sys::lines(piece) : sys::Strings())
            if (++count <= max_error_lines)
                sys::report(count < max_error_lines ? line.substr(0, errors_kept) : "(the rest is not shown)",
                            "launch");
        agent->errors += piece;
        agent->errors.erase(0, std::max(agent->errors.size(), errors_kept) - errors_kept);
        co_await gateway::yield();
    }
}

void Bridge::dismiss_agent() {
    if (!agent_) return;
    agent_->is_dismissed = true;
    agent_->stdio.abort();
}

void Bridge::advance() {
    if (!agent_ || agent_->is_dismissed || is_ending_) return;
    const bool wakes = state_.prompts.empty() && !state_.news.empty() && state_.wakeups < max_wakeups;
    if (agent_->acp.is_idle() && (wakes || !state_.prompts.empty())) {
        state_.running = state_.news.empty()
                             ? ""
                             : "From agent-sandbox, not from the user:\n" + std::exchange(state_.news, {});
        state_.wakeups = wakes ? state_.wakeups + 1 : 0;
        if (!wakes) {
            state_.user = state_.prompts.front().user;
            state_.running +=
                (state_.running.empty() ? "" : "\nFrom the user:\n") + state_.prompts.front().text;
            state_.prompts.pop_front();
        }
        if (state_.wakeups == max_wakeups)
            say(sys::cat("Jobs have now prompted the agent ", max_wakeups,
                         " times in a row. It hears of the next ones with your next message."));
        state_.conversation = agent_->acp.conversation();
        state_.outbox.close_answer();
        if (!save()) return;
        agent_->acp.prompt(state_.running);
        last_turn_ = Clock::now();
        has_answered_ = false;
    }
    if (!agent_->acp.output.empty() && !std::exchange(agent_->is_written_to, true))
        gateway::start(write_agent(agent_));
}

void Bridge::take_event(const AcpEvent& event) {
    using enum AcpEvent::Kind;
    const std::string reason = event.text.substr(0, max_reason_size);
    if (event.kind == text || event.kind == tool) {
        if (event.kind == tool) state_.outbox.add_tool_call(state_.user, event.text);
        if (event.kind == text)
            state_.outbox.add_to_answer(state_.user, std::string_view(event.text).substr(0, max_piece_size));
        if (event.kind == text && event.text.size() > max_piece_size)
            say(sys::cat("That piece of the answer was cut: the limit is ", max_piece_size >> 10, " KiB."));
        has_answered_ = true;
        flush();
    } else if (event.kind == ready) {
        agent_->is_ready = true;
        look();
        if (reason.empty()) return;
        state_.conversation.clear();
        say("This is a new conversation, since the last could not be resumed:", reason);
    } else if (event.kind == malformed) {
        say("A message from the agent was skipped:", reason);
    } else if (event.kind == failed) {
        sys::fail(reason);
    } else {
        // A phone announces a new message, but not one that has grown.
        if (event.kind == turn_failed)
            say("The agent has failed:", reason);
        else if (reason != "end_turn")
            say("The agent has stopped:", reason);
        else if (!has_answered_ || Clock::now() > last_turn_ + long_turn)
            say("The agent has finished.");
        state_.outbox.close_answer();
        state_.running.clear();
        last_turn_ = Clock::now();
        crashes_ = 0;
        save();
    }
}

// An agent that says more than the chat can take waits, and loses nothing.
Task<> Bridge::read_agent(std::shared_ptr<Agent> agent) {
    while (!agent->is_dismissed) {
        advance();
        const bool is_behind =
            state_.outbox.notes.size() > max_backlog || agent->acp.output.size() > max_unwritten;
        co_await gateway::pause(is_behind ? 200ms : 0ms);
        if (is_behind) continue;
        const std::string piece =
            co_await agent->stdio.read(SIZE_MAX, agent->is_ready ? Duration() : time_to_start);
        if (piece.empty() || agent->is_dismissed) break;
        for (const auto& event : agent->acp.take(piece)) take_event(event);
    }
}

void Bridge::report_interruption() {
    if (state_.running.empty()) return;
    say("The agent was interrupted. It is not given this again, since it may have done part of it:",
        std::exchange(state_.running, {}).substr(0, max_reason_size));
}

Task<> Bridge::wait_after_crash(Clock::time_point start, std::string why, std::shared_ptr<Agent> agent) {
    co_await gateway::pause(50ms); // for the rest of its stderr
    crashes_ = Clock::now() > start + healthy_time ? 1 : std::min(crashes_ + 1, max_crashes);
    const bool gives_up = crashes_ == max_crashes;
    const std::chrono::seconds wait(1L << crashes_);
    const std::string when =
        gives_up ? "with your next message." : sys::cat("in ", wait.count(), " seconds.");
    sys::report(sys::cat("the agent has ended: ", why, "; it starts again ", when));
    say("The agent has ended. It starts again " + when, sys::cat(why, "\n", agent ? agent->errors : ""));
    const auto until = Clock::now() + wait;
    while (!is_wanted_now_ && (gives_up || Clock::now() < until)) co_await gateway::pause(250ms);
}

Task<> Bridge::keep_agent_running() {
    while (!is_ending_) {
        const auto start = Clock::now();
        std::string failure;
        try {
            std::vector<sys::Fd> fds;
            local_.call_now({Call::Kind::launch}, &fds);
            agent_ = std::make_shared<Agent>(socket_of(fds.at(0)),
                                             AcpClient(config_.session.project, state_.conversation));
            gateway::start(read_errors(agent_, socket_of(fds.at(1))));
            co_await read_agent(agent_);
        } catch (const sys::Error& error) {
            if (error.code() != ECONNRESET) failure = error.what();
        } catch (const std::exception&) {
            failure = "it has not answered as a program that speaks the Agent Client Protocol would";
        }
        const bool has_started = agent_ != nullptr;
        const bool is_dismissed = has_started && agent_->is_dismissed;
        look();
        if (has_started) shutdown(agent_->stdio.get(), SHUT_RDWR);
        const std::string end = local_.call_now({Call::Kind::end}).text;
        const std::shared_ptr<Agent> ended = std::exchange(agent_, nullptr);
        is_wanted_now_ = false;
        look();
        if (is_dismissed || is_ending_) continue;
        report_interruption();
        if (failure.empty()) failure = end;
        co_await wait_after_crash(start, failure, ended);
    }
}

} // namespace channel
