// The bridge is the confined half of a channel. It joins the chat to the agent.
//
// The state is saved before a message is confirmed to the chat service, so none is lost, and before a prompt
// is given to the agent, so none runs twice.
#pragma once

#include "channel/bridge/acp.hpp"
#include "channel/bridge/chat.hpp"
#include "channel/bridge/lane.hpp"
#include "channel/bridge/state.hpp"
#include "policy/wire/channel_config.hpp"
#include "sys/clock.hpp"

#include <set>

namespace channel {

class Bridge {
public:
    Bridge(const policy::ChannelConfig& config, Chat& chat, Lane& local, Lane& commands, State state);

    // Starts its tasks, the last of which ends the process.
    void start();

private:
    using Clock = std::chrono::steady_clock;

    struct Agent {
        gateway::Socket stdio;
        AcpClient acp;
        std::string errors = {}; // the end of its stderr
        bool is_ready = false, is_written_to = false, is_dismissed = false;
    };
    struct Asked {
        std::string token, user;
    };

    // bridge.cpp: the chat.
    Task<> listen();
    Task<> deliver();
    // Waits as long as the ERROR demands, and longer with each one in a row.
    static Task<> back_off(std::exception_ptr error, unsigned& failures);
    void say(const std::string& ours, std::string_view quoted = {});
    void reply(const std::string& user, const std::string& ours, std::string_view quoted = {});
    void flush();
    bool save();
    // Ends the agent, and the process once the outbox is empty.
    Task<> finish(int status);

    // commands.cpp: what the user sends.
    void hear(const Incoming& message);
    void take_prompt(const Incoming& message);
    void take_button(const Incoming& message);
    std::string drop_prompts();
    void start_anew(const std::string& user);
    void cancel(const std::string& user);
    Task<> show_jobs(std::string user);
    Task<> show_changes(std::string user);
    Task<> stop(std::string user);

    // agent.cpp: the agent.
    Task<> keep_agent_running();
    Task<> wait_after_crash(Clock::time_point start, std::string why, std::shared_ptr<Agent> agent);
    Task<> read_agent(std::shared_ptr<Agent> agent);
    static Task<> write_agent(std::shared_ptr<Agent> agent);
    static Task<> read_errors(std::shared_ptr<Agent> agent, gateway::Socket errors);
    void take_event(const AcpEvent& event);
    void report_interruption();
    // Gives the agent its next prompt if it is idle, and all else that waits for it.
    void advance();
    void dismiss_agent();

    // watch.cpp: requests and jobs.
    void look();
    Task<> watch_requests();
    Task<std::vector<Job>> own_jobs();
    // A line for each, up to a limit.
    Task<std::string> describe_ends(std::vector<Job> jobs);
    Task<> look_at_jobs();
    Task<> watch_jobs();

    const policy::ChannelConfig& config_;
    Chat& chat_;
    Lane &local_, &commands_;
    State state_;
    std::shared_ptr<Agent> agent_;
    std::map<std::string, Asked> asked_; // by the request's id
    std::set<std::string> strangers_;
    Clock::time_point last_turn_ = Clock::now(); // when one last began or ended
    unsigned crashes_ = 0;                       // in a row
    unsigned long start_ = sys::seconds_now();
    bool has_caught_up_ = false; // with the messages from before this start
    bool is_delivering_ = false, is_ending_ = false, is_wanted_now_ = false, has_answered_ = false;
};

// For a config that allows nobody: says who has written to the bot, and ends the process.
Task<> report_senders(Chat& chat, std::string origin);

} // namespace channel
