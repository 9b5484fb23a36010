// What the bridge does with a message or a button of the user's.
#include "channel/bridge/bridge.hpp"

namespace channel {
namespace {

constexpr size_t max_prompts = 50, max_prompt_size = 32U << 10, max_strangers = 100, max_jobs_listed = 50;

constexpr const char* help =
    "Each message is a prompt for the agent. Its words always stand in a block below mine.\n"
    "/new starts a new conversation\n"
    "/cancel interrupts the agent\n"
    "/jobs lists its batch jobs\n"
    "/changes lists the files that have changed\n"
    "/stop ends the agent, its jobs and this channel";

} // namespace

void Bridge::hear(const Incoming& message) {
    const std::string& user = message.user;
    if (!sys::contains(config_.session.channel.allowed_users, user)) {
        if (strangers_.size() < max_strangers && strangers_.insert(user).second)
            sys::report(sys::cat("user ", user, " is not in allowed_users, and is ignored"));
        return;
    }
    const std::string command = sys::lower(sys::trim(message.text));
    if (message.kind == Incoming::Kind::unreadable)
        reply(user, "Only text reaches the agent, so that message was not passed on.");
    else if (message.kind != Incoming::Kind::text)
        take_button(message);
    else if (command == "/start" || command == "/help")
        reply(user, help, config_.session.project);
    else if (command == "/new")
        start_anew(user);
    else if (command == "/cancel")
        cancel(user);
    else if (command == "/jobs")
        gateway::start(show_jobs(user));
    else if (command == "/changes")
        gateway::start(show_changes(user));
    else if (command == "/stop" && !has_caught_up_ && message.time < start_)
        reply(user, "That /stop is from before this channel began, so I have ignored it.");
    else if (command == "/stop")
        gateway::start(stop(user));
    else
        take_prompt(message);
}

void Bridge::take_prompt(const Incoming& message) {
    if (message.text.size() > max_prompt_size || state_.prompts.size() >= max_prompts) {
        reply(message.user, sys::cat("That message was not passed on: the limit is ", max_prompt_size >> 10,
                                     " KiB, and ", max_prompts, " waiting messages. /cancel drops those."));
        return;
    }
    if (!state_.running.empty() && state_.prompts.empty())
        reply(message.user, "The agent gets that when it has finished. /cancel interrupts it.");
    state_.prompts.push_back({message.user, message.text});
    is_wanted_now_ = true;
}

void Bridge::take_button(const Incoming& message) {
    const auto asked = std::ranges::find_if(asked_, [&](const auto& it) {
        return it.second.token == message.text && it.second.user == message.user;
    });
    if (asked == asked_.end()) {
        reply(message.user, "That request is not waiting for your answer.");
        return;
    }
    const bool allows = message.kind == Incoming::Kind::allow;
    try {
        const Reply result = local_.call_now({allows ? Call::Kind::allow : Call::Kind::deny, {asked->first}});
        reply(message.user, allows ? "Allowed, for this session:" : "Denied:", result.text);
    } catch (const std::exception& error) {
        reply(message.user, "Your answer has had no effect:", error.what());
    }
}

std::string Bridge::drop_prompts() {
    state_.outbox.drop_backlog();
    const size_t count = std::exchange(state_.prompts, {}).size();
    return count == 0 ? "" : sys::cat(" Dropped: ", sys::counted(count, "waiting message"), ".");
}

// The agent is started anew too, so this helps when it hangs.
void Bridge::start_anew(const std::string& user) {
    dismiss_agent();
    for (std::string* text : {&state_.running, &state_.conversation, &state_.first_session, &state_.news})
        text->clear();
    is_wanted_now_ = true;
    reply(user, "This is a new conversation. Jobs go on." + drop_prompts());
}

void Bridge::cancel(const std::string& user) {
    const bool is_working = agent_ && agent_->acp.is_working();
    if (is_working) agent_->acp.cancel();
    reply(user, (is_working ? "The agent is being interrupted. Jobs go on."
                            : "The agent is not working on anything.") +
                    drop_prompts());
}

Task<> Bridge::show_jobs(std::string user) {
    try {
        std::vector<Job> jobs = co_await own_jobs();
        std::erase_if(jobs, [](const Job& it) { return it.has_ended; });
        std::string lines;
        for (size_t i = 0; i < std::min(jobs.size(), max_jobs_listed); ++i)
            lines +=
                sys::printable(sys::cat(jobs[i].id, " ", jobs[i].name.substr(0, 60), ": ", jobs[i].state)) +
                "\n";
        if (jobs.size() > max_jobs_listed) lines += "(and more)";
        reply(user,
              jobs.empty() ? "No batch job is waiting or running."
                           : sys::counted(jobs.size(), "batch job") + ":",
              lines);
    } catch (const std::exception& error) {
        reply(user, "Slurm does not answer:", error.what());
    }
}

Task<> Bridge::show_changes(std::string user) {
    try {
        look();
        if (state_.first_session.empty()) sys::fail("the agent has not started yet");
        const sys::Strings session(1, state_.first_session);
        const Reply changes = co_await commands_.call(Call::Kind::changes, session);
        reply(user,
              changes.text.empty() ? "Nothing has changed since this conversation began."
                                   : "Changes since this conversation began:",
              changes.text);
    } catch (const std::exception& error) {
        reply(user, "The changes cannot be listed:", error.what());
    }
}

// The agent ends first, so that it submits no more.
Task<> Bridge::stop(std::string user) {
    look();
    is_ending_ = true;
    dismiss_agent();
    state_.running.clear();
    const std::string dropped = drop_prompts();
    while (agent_) co_await gateway::pause(Duration(50));
    local_.call_now({Call::Kind::end, {"last"}}); // or `stop` would take the runner for the session
    int status = 0;
    try {
        const std::vector<Job> jobs = co_await own_jobs();
        std::set<std::string> unique;
        for (const auto& job : jobs) {
            if (!job.has_ended) unique.insert(job.session);
            state_.jobs[job.id] = true;
        }
        // That one may have jobs of srun or salloc.
        if (!state_.sessions.empty()) unique.insert(state_.sessions.back());
        const sys::Strings sessions(unique.begin(), unique.end());
        co_await commands_.call(Call::Kind::stop, sessions);
        reply(user, sys::cat("The agent and this channel have ended. Cancelled: ",
                             sys::counted(std::ranges::count(jobs, false, &Job::has_ended), "batch job"), ".",
                             dropped));
    } catch (const std::exception& error) {
        reply(user, "The agent and this channel have ended, but its jobs may still run:", error.what());
        status = sys::failure_status;
    }
    co_await finish(status);
}

} // namespace channel
