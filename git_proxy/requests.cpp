#include "git_proxy/requests.hpp"

#include "audit/audit.hpp"
#include "git_proxy/protocol.hpp"
#include "git_proxy/user_config.hpp"
#include "host/this_host.hpp"
#include "policy/network/network_rules.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"
#include "sys/spawn.hpp"

#include <sys/wait.h>

namespace git_proxy {
namespace {

using Config = policy::GitProxyConfig;

// Nobody is there to answer a question, and what the user's config would forward must stay where it is.
constexpr const char* ssh_options =
    "-T -a -x -o BatchMode=yes -o ClearAllForwardings=yes -o ControlMaster=no "
    "-o EscapeChar=none -o RemoteCommand=none -o SendEnv=GIT_PROTOCOL";

// The program is ended if the STUB goes.
int run(const sys::Program& program, int stub) {
    const sys::Fd children = sys::watch_signals(sys::signal_set({SIGCHLD}));
    const pid_t child = sys::spawn(program);
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (sys::wait_readable({children.get(), stub}) == 0)
            sys::read_signal(children.get());
        else
            return kill(-child, SIGKILL), sys::wait_for(child);
    }
    return status;
}

void require_out_of_reach(const Config& config, const std::string& what, const std::string& text) {
    const host::ThisFilesystem files;
    const auto is_writable = [&](const std::string& path) {
        const policy::Mount* mount = config.layout.mount_of(path);
        return mount != nullptr && mount->kind == policy::Mount::Kind::writable;
    };
    for (const auto& path : policy::paths_in(text, config.session.home))
        if (const host::Route route = files.try_resolve(path);
            is_writable(route.path) ||
            std::ranges::any_of(route.links, is_writable, &host::Route::Link::path))
            sys::fail(what, " names ", path, ", which the sandbox can write; move that");
}

UserConfig read_user_config(const Config& config) {
    for (const auto& path : policy::global_git_configs(config.session))
        require_out_of_reach(config, "git's search for its config", path);
    return UserConfig::read(config);
}

// For the lines by which ssh reads more config, or runs code.
void check_ssh_config(const Config& config, const std::string& pattern, int depth = 0) {
    constexpr int max_depth = 16; // as in ssh
    constexpr size_t max_size = 1U << 20;
    require_out_of_reach(config, "ssh's config", pattern);
    const host::ThisFilesystem files;
    for (const auto& path : depth < max_depth ? files.expand_pattern(pattern) : sys::Strings{}) {
        require_out_of_reach(config, "ssh's config", path);
        for (const auto& line :
             sys::lines(files.resolve(path).is_file() ? files.read(path, max_size).value_or("") : "")) {
            const std::string plain = sys::replace_all(sys::replace_all(line, "%d/", "~/"), "\"", "");
            const sys::Strings words = sys::words(sys::replace_all(plain, "=", " "));
            const std::string keyword = words.empty() ? "" : sys::lower(words[0]);
            if (keyword.ends_with("command") || keyword.ends_with("provider") || keyword == "match")
                require_out_of_reach(config, path, plain);
            for (size_t i = 1; keyword == "include" && i < words.size(); ++i)
                check_ssh_config(config,
                                 words[i].starts_with("~/")
                                     ? config.session.home + words[i].substr(1)
                                     : sys::under(config.session.home + "/.ssh", words[i]),
                                 depth + 1);
        }
    }
}

void check_command(const Config& config, const std::string& command) {
    require_out_of_reach(config, "git's SSH command", command);
    check_ssh_config(config, config.session.home + "/.ssh/config");
    for (const auto& path :
         policy::paths_in(command.substr(std::min(command.find(" -F"), command.size())), config.session.home))
        check_ssh_config(config, path);
    // git would run it in the project, which we must not.
    const sys::Strings words = sys::words(command);
    for (size_t i = 0; i < words.size(); ++i)
        if ((i == 0 ? sys::includes(words[0], '/') : sys::is_one_of(words[i - 1], "-i -F")) &&
            words[i] != "none" && policy::paths_in(words[i], config.session.home).empty())
            sys::fail("git's SSH command names ", words[i], ", which is not a full path");
}

void check_remote(const Config& config, const UserConfig& user, const policy::GitRemote& remote,
                  bool pushes) {
    const policy::Policy& policy = config.session.policy;
    const std::string action = (pushes ? "pushing to " : "fetching from ") + remote.url();
    if (const std::string rule = policy::rule_against(policy, pushes); !rule.empty())
        sys::fail(action, " is denied by ", rule);
    const bool is_projects = user.has_remote(remote, pushes);
    if (policy::is_listed(policy, remote, pushes) ||
        (is_projects && (!pushes || policy.text("git_remotes") == "push")))
        return;
    sys::fail(action, " needs the user's word",
              is_projects ? "" : ", since it is no remote that they gave the project",
              "; ask with: agent-sandbox request ", pushes ? "--write " : "", "--why REASON ", remote.url());
}

// The built-in rules keep a sandbox from places that it chooses, whereas this one is the user's choice.
void check_network(const Config& config, sys::Program ssh) {
    if (config.mode == policy::Network::Mode::open) return;
    if (config.mode == policy::Network::Mode::isolated) sys::fail("the network is isolated");
    const policy::NetworkRules rules(config.session.policy);
    if (config.session.policy.list("network_blocklist").empty()) return;
    ssh.arguments.insert(ssh.arguments.begin() + 4, "-G");
    ssh.fds = {-1, sys::captured, -1};
    std::map<std::string, std::string> settings;
    for (const auto& line : sys::lines(sys::run_and_capture(ssh).text))
        settings[sys::before(line, ' ')] = sys::after(line, ' ');
    const auto port = sys::to_port(settings["port"]);
    if (!port)
        sys::fail("`ssh -G` does not say where the remote is, so the network's rules cannot be applied");
    std::vector destinations{policy::Destination::of(settings["hostname"], *port)};
    for (size_t i = 0; i < destinations.size(); ++i) {
        if (const policy::NetworkRule* rule = rules.blocker(destinations[i]);
            rule != nullptr && rule->reason.source != policy::Reason::Source::built_in)
            sys::fail(destinations[0].text(), " is denied by ", rule->reason);
        for (const auto& address :
             i == 0 ? sys::look_up(settings["hostname"]) : std::vector<sys::IpAddress>{})
            destinations.push_back({destinations[0].name, address, *port});
    }
}

// Of what the sandbox has sent, only the URL reaches ssh, and only if the user has named it too.
Reply connect(const Config& config, const Request& request, const std::vector<sys::Fd>& stdio, int stub) {
    const bool pushes = request.kind == Request::Kind::push;
    const auto remote = policy::GitRemote::parse(request.text);
    if (!remote || stdio.size() != 3)
        sys::fail("\"", request.text.substr(0, 200), "\" is not a plain SSH URL");
    const UserConfig user = read_user_config(config);
    check_remote(config, user, *remote, pushes);

    std::string command = sys::lookup(config.environment, "GIT_SSH_COMMAND");
    if (command.empty()) command = user.get("core.sshcommand");
    if (command.empty())
        command = config.environment.contains("GIT_SSH") ? sys::shell_quote(config.environment.at("GIT_SSH"))
                                                         : "ssh";
    check_command(config, command);
    sys::Program ssh{"/bin/sh",
                     sys::concat({"sh", "-c", command + R"( "$@")", "sh"}, sys::words(ssh_options)),
                     config.environment, sys::numbers_of(stdio)};
    if (!remote->port.empty()) sys::append(ssh.arguments, {"-p", remote->port});
    sys::append(ssh.arguments, {remote->host, sys::cat(pushes ? "git-receive-pack '" : "git-upload-pack '",
                                                       remote->path, "'")});
    if (sys::is_one_of(request.version, "version=1 version=2"))
        ssh.environment["GIT_PROTOCOL"] = request.version;
    check_network(config, ssh);
    audit::record(audit::Event::credential_use, "ssh",
                  sys::cat("your SSH keys are used to ", pushes ? "push to " : "fetch from ", remote->url()));
    return {false, run(ssh, stub), ""};
}

// The namespace is signed with the text, so the signature is of no use for a login or anything but git.
Reply sign(const Config& config, const Request& request, int stub) {
    if (!config.session.policy.flag("git_sign")) sys::fail("git_sign is not set");
    const UserConfig user = read_user_config(config);
    std::string key = user.get("user.signingkey");
    if (key.empty() || user.get("gpg.format") != "ssh")
        sys::fail("git_sign needs an SSH key; outside, set git's gpg.format to ssh, and user.signingkey to "
                  "the key's path");
    // A public key may be written out, for one that the user's SSH agent has.
    const bool is_literal = key.starts_with("key::") || key.starts_with("ssh-");
    const sys::Fd literal = sys::memory_file("key", key.substr(key.starts_with("key::") ? 5 : 0));
    if (key.starts_with("~/")) key.replace(0, 1, config.session.home);
    if (!is_literal) require_out_of_reach(config, "user.signingkey", key);
    const sys::Fd text = sys::memory_file("text", request.text);
    const sys::Fd signature = sys::memory_file("signature", "");
    const sys::Fd errors = sys::memory_file("errors", "");
    audit::record(audit::Event::credential_use, "ssh",
                  "your SSH key signs " + sys::before(request.text.substr(0, 100), '\n'));
    const int status =
        run({"/usr/bin/env",
             {"env", "ssh-keygen", "-Y", "sign", "-n", "git", "-f", is_literal ? sys::fd_path(3) : key},
             config.environment,
             {text.get(), signature.get(), errors.get(), literal.get()}},
            stub);
    return {false, status, sys::content_of(status == 0 ? signature : errors)};
}

} // namespace

void serve(const Config& config, int socket) {
    std::vector<sys::Fd> stdio;
    const auto request = sys::receive<Request>(socket, "the stub", &stdio);
    const bool signs = request.kind == Request::Kind::sign;
    Reply reply{true, 0, ""};
    const std::string refusal = sys::error_of(
        [&] { reply = signs ? sign(config, request, socket) : connect(config, request, stdio, socket); });
    if (reply.is_refused)
        audit::record(audit::Event::git_denial, signs ? "signing" : request.text.substr(0, 200),
                      reply.text = refusal);
    sys::send_if_open(socket, reply);
}

} // namespace git_proxy
