#include "launcher/arguments.hpp"

#include "build_config.hpp"
#include "host/this_host.hpp"
#include "launcher/oversight/commands.hpp"
#include "policy/model/git_remote.hpp"
#include "sys/account.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"

#include <filesystem>

#include <CLI/CLI.hpp>
#include <unistd.h>

namespace launcher {
namespace {

using Action = Arguments::Action;

constexpr const char* help = R"(Runs a command, such as a coding agent, in a sandbox that can still use Slurm.

usage: agent-sandbox [OPTION...] [--] COMMAND [ARGUMENT...]
       agent-sandbox [OPTION...] explain PATH | HOST[:PORT] | '$VARIABLE'
       agent-sandbox [OPTION...] config show | check | init | import [FILE]
       agent-sandbox [OPTION...] home [--reset]
       agent-sandbox [OPTION...] review [--accept | --reject] [PATH...]
       agent-sandbox [OPTION...] changes [--patch] [SESSION]
       agent-sandbox [OPTION...] undo [--session SESSION] [PATH...]
       agent-sandbox request [--write] [--why TEXT] [--timeout SECONDS] TARGET
       agent-sandbox requests [--follow] [--session SESSION]
       agent-sandbox allow [--write] [--save] [--session SESSION] TARGET
       agent-sandbox deny [--session SESSION] TARGET
       agent-sandbox enter [--session SESSION] [--] [COMMAND...]
       agent-sandbox [OPTION...] channel [--] COMMAND [ARGUMENT...]
       agent-sandbox [OPTION...] doctor | verify [--slurm]
       agent-sandbox log [--follow] [--denied [--suggest]] [SESSION] [--project DIR]
       agent-sandbox ps | stop  [SESSION] [--project DIR] [--user NAME]

  --project-dir DIR       the directory that is writable (default: the repository that you are in, or here)
  --backend NAME          auto (the default), native, bwrap, firejail or landlock
  --network MODE          open, filtered (the default), proxied or isolated
  --publish [ADDR:]PORT   make a server inside reachable: by you on this host, or by anyone at ADDR
  --[no-]snapshot         take a snapshot first, for undo (default: when COMMAND is a known agent)
  --ide                   let Claude Code's /ide reach your editor, which can read and run anything as you
  --dry-run               print the plan, and run nothing
  --quiet                 leave out the banner and the summary at exit
  --cleanup-materialized  at exit, remove the placeholders made for blocked paths
  --json                  print the plan or a report as JSON
  --help, --version

  explain        say what the sandbox allows, by which rule, and how to change that
  config show    print each setting, with the file and line that it came from
  config check   load the config and plan a launch, without launching
  config init    write a commented ~/.config/agent-sandbox/sandbox.toml
  config import  convert sandbox.conf, user.conf and conf.d/*.conf to TOML
  home           print the path of the project's private home; with --reset, empty it
  review         show the held changes to files that run code outside, and accept or reject them
  changes        list what differs from the session's snapshot; with --patch, as a diff
  undo           put the project, or those paths, back as the session found them
  request        inside: ask the user for a TARGET, which is a path, HOST[:PORT], @SET or git URL, and wait
  requests       list what waits for an answer; with --follow, ask about each as it comes
  allow          grant it to a running session; with --save, to the project for good
  deny           refuse a request, or take a host back and end its connections
  enter          run a shell or a command in a running session
  channel        run an agent that speaks the Agent Client Protocol, and talk to it through a Telegram bot
  doctor         say what this host can enforce, and how to fix what it cannot
  verify         make test secrets, and check that a real sandbox cannot reach them; with --slurm, jobs too
  log            print the audit trail; with --suggest, the config that would have allowed its denials
  ps             list your sessions on all hosts, and the cluster's sandboxed jobs
  stop           end sessions, and cancel their jobs

examples:
  agent-sandbox claude               run an agent in this directory
  agent-sandbox sbatch job.sh        submit a script that an agent wrote
  agent-sandbox explain ~/data       why is that denied?

The exit status is the command's, or 125 if agent-sandbox itself fails.
)";

// Its lines of the general text, or without a subcommand all of that.
std::string help_for(const std::string& subcommand) {
    if (subcommand.empty()) return help;
    std::string usage;
    std::string purposes;
    for (const auto& line : sys::lines(help)) {
        if (line.starts_with("       agent-sandbox ") && sys::is_one_of(subcommand, line))
            usage = sys::trim(line);
        if (line.starts_with("  " + subcommand + " ")) purposes += line + "\n";
    }
    return sys::cat(
        "usage: ", usage, "\n\n", purposes,
        "\n`agent-sandbox --help` lists the general options, and `man agent-sandbox` says more.\n");
}

// Where our own options end. What follows is a subcommand, or a command whose options are not ours to read.
sys::Strings::const_iterator end_of_options(const sys::Strings& words, sys::Strings::const_iterator word) {
    while (word != words.end() && word->starts_with('-') && *word != "--") {
        const bool takes_value =
            sys::is_one_of(*word, "--project-dir --backend --network --publish --session");
        word += takes_value && word + 1 != words.end() ? 2 : 1;
    }
    return word;
}

Action config_action(const sys::Strings& operands, std::string& operand) {
    const std::string verb = operands.size() > 1 ? operands[1] : "";
    if (verb == "import" && operands.size() <= 3) {
        operand = operands.size() == 3 ? operands[2] : "";
        return Action::config_import;
    }
    const std::map<std::string, Action> verbs{
        {"show", Action::config_show}, {"check", Action::config_check}, {"init", Action::config_init}};
    if (operands.size() != 2 || !verbs.contains(verb))
        sys::fail(
            "config takes show, check, init or import; to run a program named config, put -- before it");
    return verbs.at(verb);
}

Action action_of(const sys::Strings& operands, Arguments& arguments) {
    std::string& operand = arguments.operand;
    if (sys::is_one_of(operands[0], "undo review")) {
        arguments.paths.assign(operands.begin() + 1, operands.end());
        return operands[0] == "undo" ? Action::undo : Action::review;
    }
    const std::map<std::string, Action> with_target{
        {"request", Action::request}, {"allow", Action::allow}, {"deny", Action::deny}};
    if (with_target.contains(operands[0])) {
        if (operands.size() != 2 || operands[1].empty())
            sys::fail(operands[0],
                      " takes one PATH or HOST[:PORT]; to run a program of that name, put -- before it");
        arguments.target = operands[1];
        return with_target.at(operands[0]);
    }
    if (operands[0] == "changes") {
        if (operands.size() > 2) sys::fail("changes takes one session's id");
        operand = operands.size() == 2 ? operands[1] : "";
        return Action::changes;
    }

    if (operands[0] == "explain") {
        if (operands.size() != 2 || operands[1].empty())
            sys::fail("explain takes one PATH, HOST[:PORT] or '$VARIABLE'");
        operand = operands[1];
        return Action::explain;
    }
    if (operands[0] == "config") return config_action(operands, operand);
    if (operands.size() > 1)
        sys::fail(operands[0], " takes no argument; to run a program of that name, put -- before it");
    const std::map<std::string, Action> plain{{"home", Action::home},       {"doctor", Action::doctor},
                                              {"verify", Action::verify},   {"requests", Action::requests},
                                              {"channel", Action::channel}, {"enter", Action::enter}};
    return plain.at(operands[0]);
}

void add_options_of(const std::string& subcommand, CLI::App& parser, Arguments& arguments) {
    using Answer = Arguments::Answer;
    if (sys::is_one_of(subcommand, "doctor verify")) parser.add_flag("--slurm", arguments.with_jobs);
    if (subcommand == "home") parser.add_flag("--reset", arguments.reset);
    if (subcommand == "changes") parser.add_flag("-p,--patch", arguments.patch);
    if (subcommand == "review")
        parser.add_flag_callback("--accept", [&] { arguments.answer = Answer::accept; })
            ->excludes(parser.add_flag_callback("--reject", [&] { arguments.answer = Answer::reject; }));
    if (sys::is_one_of(subcommand, "request allow")) parser.add_flag("--write", arguments.write);
    if (subcommand == "allow") parser.add_flag("--save", arguments.save);
    if (subcommand == "requests") parser.add_flag("-f,--follow", arguments.follow);
    if (subcommand == "request") {
        parser.add_option("--why", arguments.why);
        parser.add_option("--timeout", arguments.seconds)
            ->check(CLI::Range(1UL, policy::max_request_seconds));
    }
    if (sys::is_one_of(subcommand, "undo requests allow deny enter"))
        parser.add_option("--session", arguments.operand)->check([](const std::string& id) {
            return std::string(id.empty() ? "it is empty" : "");
        });
}

// The overseer's subcommands have options of their own.
class Oversight {
public:
    Oversight(std::string subcommand, CLI::App& parser) : subcommand_(std::move(subcommand)) {
        parser.add_option("--project", project_);
        if (subcommand_ != "log") parser.add_option("--user", user_);
        if (subcommand_ != "log") return;
        parser.add_flag("-f,--follow", follow_);
        parser.add_flag("--denied", denied_);
        parser.add_flag("--suggest", suggest_)->excludes("--follow");
    }

    [[nodiscard]] sys::Strings command(const sys::Strings& operands,
                                       const std::optional<std::string>& project_dir, bool json) const {
        const std::string session = operands.size() > 1 ? operands[1] : "";
        const std::string project = project_.value_or(project_dir.value_or(""));
        if (operands.size() > 2 || (operands.size() == 2 && !sys::is_variable_name("_" + session)))
            sys::fail(subcommand_, " takes one session's id, as `agent-sandbox ps` shows it; to run a "
                                   "program of that name, put -- before it");
        // An empty variable must not widen what is stopped.
        if (project_ == "" || user_ == "" || (operands.size() == 2 && session.empty()))
            sys::fail("an argument of ", subcommand_, " is empty");
        if (subcommand_ == "stop" && session.empty() && project.empty() && !user_)
            sys::fail("stop takes a SESSION, --project DIR or --user NAME");
        if (user_ && !sys::user_id(*user_)) sys::fail("there is no user ", *user_);
        if (user_ && getuid() != 0 && sys::user_id(*user_) != getuid())
            sys::fail("only root can name another user");
        const std::string path =
            project.empty() ? "" : sys::tidy(sys::under(sys::current_directory(), project));
        return {subcommand_, sys::encode(oversight::Selection{session, path, user_.value_or(""), json,
                                                              follow_, denied_, suggest_})};
    }

private:
    std::string subcommand_;
    std::optional<std::string> project_, user_;
    bool follow_ = false, denied_ = false, suggest_ = false;
};

sandbox::Publication publication_of(const std::string& text) {
    if (const auto port = sys::to_port(text)) return {std::nullopt, *port};
    const auto [host, port] = sys::host_and_port(text);
    const auto address = sys::IpAddress::parse(host);
    if (!address || !port)
        sys::fail("--publish takes PORT or ADDRESS:PORT, with a numeric address, not \"", text, "\"");
    return {address, *port};
}

void settle_command(Arguments& arguments) {
    if (!arguments.command.empty()) arguments.launch.command = arguments.command[0];
    if (std::string& program = arguments.launch.command; sys::includes(program, '/'))
        program = std::filesystem::absolute(program).lexically_normal();
    if (arguments.action == Action::channel && (arguments.command.empty() || arguments.json))
        sys::fail("channel takes an agent's command and no --json, as in `agent-sandbox channel -- "
                  "claude-agent-acp`");
    if (arguments.action != Action::run) return;
    if (arguments.command.empty())
        sys::fail("name a command to run, as in `agent-sandbox claude`; see agent-sandbox --help");
    if (arguments.json) sys::fail("--json goes with --dry-run or a subcommand");
}

} // namespace

Arguments parse_arguments(const sys::Strings& words) {
    Arguments arguments;
    const auto rest = end_of_options(words, words.begin());
    const bool subcommand =
        rest != words.end() &&
        sys::is_one_of(*rest, "explain config home review changes undo request "
                              "requests allow deny enter channel doctor verify log ps stop");
    auto own_end = subcommand ? words.end() : rest;
    if (subcommand && sys::is_one_of(*rest, "enter channel")) {
        own_end = end_of_options(words, rest + 1);
        arguments.options = sys::concat({words.begin(), rest}, {rest + 1, own_end});
    }
    arguments.command.assign(own_end + int{own_end != words.end() && *own_end == "--"}, words.end());

    CLI::App parser;
    sys::Strings operands;
    std::optional<std::string> project;
    const auto set = [&](policy::Key key, const char* flag) {
        return [&arguments, key, flag](const std::string& text) {
            arguments.launch.flags.assignments.push_back(
                {policy::find_setting(key.name), {{text, flag}}, false, flag});
        };
    };
    parser.set_help_flag();
    parser.option_defaults()->take_last();
    parser.add_option_function<std::string>("--project-dir",
                                            [&](const std::string& text) { project = text; });
    parser.add_option_function<std::string>("--backend", set("sandbox_backend", "--backend"));
    parser.add_option_function<std::string>("--network", set("network_filter_mode", "--network"));
    parser.add_flag_callback("--quiet", [&] { set("sandbox_quiet", "--quiet")("true"); });
    parser.add_flag_callback("--cleanup-materialized", [&] {
        set("cleanup_materialized_blocked_files", "--cleanup-materialized")("true");
    });
    parser.add_flag_callback("--ide", [&] { set("ide", "--ide")("true"); });
    parser.add_flag_callback("--snapshot", [&] { set("snapshot", "--snapshot")("on"); });
    parser.add_flag_callback("--no-snapshot", [&] { set("snapshot", "--no-snapshot")("off"); });
    sys::Strings published;
    parser.add_option("--publish", published)->allow_extra_args(false)->take_all();
    parser.add_flag("--json", arguments.json);
    if (subcommand) add_options_of(*rest, parser, arguments);
    std::optional<Oversight> oversight;
    if (subcommand && sys::is_one_of(*rest, "log ps stop")) oversight.emplace(*rest, parser);
    const CLI::Option* dry_run = parser.add_flag("--dry-run");
    const CLI::Option* wants_help = parser.add_flag("-h,--help");
    const CLI::Option* wants_version = parser.add_flag("--version");
    parser.add_option("operands", operands)->take_all();
    try {
        parser.parse(sys::Strings(std::make_reverse_iterator(own_end), words.rend()));
    } catch (const CLI::ParseError& error) {
        sys::fail(error.what(), "; see agent-sandbox --help");
    }

    const std::string topic = subcommand ? *rest : "";
    if (*wants_help || *wants_version) {
        sys::write_all(STDOUT_FILENO,
                       *wants_help ? help_for(topic) : sys::cat("agent-sandbox ", build::version, "\n"));
        return arguments;
    }
    for (const auto& text : published) arguments.publications.push_back(publication_of(text));
    if (project == "") sys::fail("--project-dir is empty; name a directory");
    if (!subcommand && !operands.empty())
        sys::fail("unknown option ", operands[0], "; see agent-sandbox --help");
    if (oversight) return {Action::oversee, {}, oversight->command(operands, project, arguments.json)};
    arguments.launch.project = project && project->starts_with('/')
                                   ? *project
                                   : sys::under(sys::shell_directory(), project.value_or("."));
    arguments.launch.is_named = project.has_value();
    arguments.action = *dry_run ? Action::dry_run : Action::run;
    if (*dry_run && subcommand && sys::is_one_of(*rest, "undo review home request allow deny enter channel"))
        sys::fail(*rest, " has no --dry-run");
    if (subcommand) arguments.action = action_of(operands, arguments);
    settle_command(arguments);
    return arguments;
}

bool looks_like_host(const std::string& target) {
    return !sys::includes(target, '/') && target.find_first_of(".:@") != std::string::npos &&
           !target.starts_with('.') && !target.starts_with('~');
}

bool looks_like_repository(const std::string& target) {
    const auto remote = policy::GitRemote::parse(target);
    return remote && !sys::to_number(remote->path);
}

std::string full_path(const std::string& typed) {
    if (typed == "~" || typed.starts_with("~/")) return sys::variable("HOME") + typed.substr(1);
    return sys::under(sys::current_directory(), typed);
}

std::string typed_path(const std::string& typed, const std::string& project) {
    if (typed.empty()) sys::fail("a path is empty");
    const host::ThisHost host;
    std::string path = "/";
    for (const auto& name : sys::components(sys::under(sys::current_directory(), typed))) {
        if (name == "..")
            path = sys::parent(path);
        else
            path = sys::within(path, project) ? sys::under(path, name)
                                              : host.resolve(sys::under(path, name)).path;
    }
    return path;
}

} // namespace launcher
