#include "launcher/channel.hpp"

#include "host/this_host.hpp"
#include "launcher/launch.hpp"
#include "policy/config/profiles.hpp"
#include "policy/wire/channel_config.hpp"
#include "sys/record.hpp"
#include "sys/spawn.hpp"

#include <unistd.h>

namespace launcher {
namespace {

// An open sandbox has no use for the site's proxy, so its policy lacks that. The channel needs it all the
// same.
void add_site_proxy(policy::Policy& policy, const host::Host& host, policy::Launch launch) {
    if (policy.text("network_filter_mode") != "open") return;
    launch.flags.assignments.push_back(
        {policy::find_setting("network_filter_mode"), {{"filtered", "channel"}}, false, "channel"});
    sys::Strings warnings;
    const policy::Policy filtered =
        policy::load_session(host, host::this_installation(), launch, warnings).policy;
    for (const policy::Key key :
         {policy::Key("network_upstream_proxy"), policy::Key("network_upstream_bypass")})
        policy.list(key) = filtered.list(key);
}

} // namespace

void start_channel(const Arguments& arguments, mode_t umask) {
    const host::ThisHost host;
    Prepared prepared = prepare(host, arguments.launch, sandbox::obstacle_to_native());
    policy::Session& session = prepared.session;
    if (!session.policy.flag("channels"))
        sys::fail("channels are forbidden by ",
                  policy::reason_of("channels", session.policy.value("channels")));
    if (session.channel.kind.empty())
        sys::fail("there is no [channel] section in ", session.config_directory,
                  "/sandbox.toml; make a bot with Telegram's @BotFather, and add one with from_file, "
                  "which names a file with the bot's token, and allowed_users = []");
    add_site_proxy(session.policy, host, arguments.launch);
    // Each launch names the project, and starts at its top. The agent could replace a directory below that
    // with a link to another project, and then crash.
    sys::Strings options = sys::concat(arguments.options, {"--project-dir", session.project});
    sys::Strings command = arguments.command;
    command[0] = arguments.launch.command; // a relative path has become a full one
    // For /changes. An agent that has a profile gets one anyway.
    if (session.policy.text("snapshot") == "auto" &&
        policy::launched_agent(session, arguments.launch.command) == nullptr)
        options.emplace_back("--snapshot");
    const policy::ChannelConfig config{session,
                                       policy::load_admin_policy(host).value_or(policy::Policy()),
                                       prepared.plan.injection.source_environment,
                                       options,
                                       command,
                                       umask};
    sys::check(dup2(sys::memory_file("config", sys::encode(config)).get(), STDIN_FILENO),
               "cannot pass the config");
    errno = sys::execute({host::own_program("channel")}, sys::current_environment());
    sys::fail_errno("cannot run the channel's program");
}

} // namespace launcher
