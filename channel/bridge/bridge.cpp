#include "channel/bridge/bridge.hpp"

#include "sys/path.hpp"

#include <unistd.h>

namespace channel {

using namespace std::chrono_literals;

Bridge::Bridge(const policy::ChannelConfig& config, Chat& chat, Lane& local, Lane& commands, State state)
    : config_(config), chat_(chat), local_(local), commands_(commands), state_(std::move(state)) {
    const sys::Strings& users = config.session.channel.allowed_users;
    const auto is_removed = [&](const auto& it) { return !sys::contains(users, it.user); };
    state_.prompts.remove_if(is_removed);
    state_.outbox.notes.remove_if(is_removed);
    if (is_removed(state_)) state_.user = users.at(0);
    if (const std::string agent = sys::leaf(config.command.at(0)); state_.agent != agent) {
        state_.agent = agent;
        state_.conversation.clear();
    }
    if (state_.conversation.empty()) state_.first_session.clear();
    // The tokens of their buttons are gone. A request that still waits is shown anew.
    state_.outbox.notes.remove_if([](const Note& it) { return !it.request.empty(); });
    state_.outbox.close_answer();
}

void Bridge::start() {
    report_interruption();
    flush();
    gateway::start(keep_agent_running());
    gateway::start(listen());
    gateway::start(watch_requests());
    gateway::start(watch_jobs());
}

bool Bridge::save() {
    const std::string error = sys::error_of([&] { local_.call_now({Call::Kind::save, {state_.bytes()}}); });
    if (error.empty() || std::exchange(is_ending_, true)) return error.empty();
    sys::report("the channel ends, since it cannot store its messages: " + error);
    say("The channel ends, since it cannot store its messages. Jobs go on.", error);
    gateway::start(finish(sys::failure_status));
    return false;
}

void Bridge::say(const std::string& ours, std::string_view quoted) { reply(state_.user, ours, quoted); }

void Bridge::reply(const std::string& user, const std::string& ours, std::string_view quoted) {
    state_.outbox.say(user, ours, quoted);
    flush();
}

void Bridge::flush() {
    if (!std::exchange(is_delivering_, true)) gateway::start(deliver());
}

Task<> Bridge::back_off(std::exception_ptr error, unsigned& failures) {
    Duration wait = std::min<Duration>(1s * (1U << std::min(failures, 5U)), 30s);
    try {
        std::rethrow_exception(error);
    } catch (const std::exception& thrown) {
        const auto* refusal = dynamic_cast<const ChatError*>(&thrown);
        if (refusal != nullptr && refusal->kind == ChatError::Kind::every_call) {
            sys::report(thrown.what());
            _exit(sys::failure_status);
        }
        if (refusal != nullptr) wait = std::max(wait, refusal->wait);
        if (failures++ % 100 == 0)
            sys::report(sys::cat("the chat service will be tried again: ", thrown.what()));
    }
    co_await gateway::pause(wait);
}

Task<> Bridge::listen() {
    for (unsigned failures = 0;;) {
        const auto start = Clock::now();
        std::exception_ptr failure;
        try {
            const Received received = co_await chat_.receive(state_.cursor, has_caught_up_);
            has_caught_up_ |= received.messages.empty();
            if (is_ending_) break; // these are for the next start
            failures = 0;
            for (const auto& message : received.messages) hear(message);
            if (std::exchange(state_.cursor, received.cursor) != received.cursor && !save()) break;
            advance();
            if (received.messages.empty() && Clock::now() < start + 1s) co_await gateway::pause(1s);
        } catch (const std::exception&) {
            failure = std::current_exception();
        }
        if (failure) co_await back_off(failure, failures);
    }
}

Task<> Bridge::deliver() {
    co_await gateway::yield(); // the task that has begun a change of the state completes it first
    unsigned failures = 0;
    while (Note* note = state_.outbox.next()) {
        if (failures == 0) save();
        const unsigned long version = note->version;
        std::exception_ptr failure;
        try {
            note->id = co_await chat_.show(*note);
        } catch (const ChatError& error) {
            if (error.kind == ChatError::Kind::this_call)
                sys::report(sys::cat("a message to ", note->user, " is dropped: ", error.what()));
            else
                failure = std::current_exception();
        } catch (const std::exception&) {
            failure = std::current_exception();
        }
        if (failure) {
            co_await back_off(failure, failures);
            continue;
        }
        failures = 0;
        note->shown_version = version;
        save();
        co_await gateway::pause(chat_.interval());
    }
    is_delivering_ = false;
}

Task<> Bridge::finish(int status) {
    is_ending_ = true;
    dismiss_agent();
    for (const auto end = Clock::now() + 20s; (is_delivering_ || agent_) && Clock::now() < end;)
        co_await gateway::pause(100ms);
    save();
    _exit(status);
}

Task<> report_senders(Chat& chat, std::string origin) {
    std::string found = "write to the bot from your account, and run this again to learn its numeric id";
    try {
        const std::string start;
        const Received received = co_await chat.receive(start, false);
        std::set<std::string> senders;
        for (const auto& message : received.messages)
            senders.insert(sys::cat(message.user, " (", message.name, ")"));
        if (!senders.empty())
            found = sys::cat("add your numeric id to it. The bot has messages from ",
                             sys::join({senders.begin(), senders.end()}, ", "),
                             "; anyone can write to a bot, and choose any name");
    } catch (const std::exception& error) {
        found += sys::cat(" (just now that failed: ", error.what(), ")");
    }
    sys::report(sys::cat(origin, ": allowed_users is empty, so nobody would be heard; ", found));
    _exit(sys::failure_status);
}

} // namespace channel
