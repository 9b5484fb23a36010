agent-sandbox(1)

# NAME

agent-sandbox - run a coding agent in a sandbox that can still use Slurm

# SYNOPSIS

*agent-sandbox* [_option_...] [*--*] _command_ [_argument_...]

*agent-sandbox* [_option_...] _subcommand_ [_argument_...]

# DESCRIPTION

The command can write to one project and submit jobs. It cannot read your keys
or the data of others, and all that it submits is confined too.

# OPTIONS

*--project-dir* _dir_
	The writable directory. The default is the top of the repository that you are in,
	or else the current directory.

*--backend* *auto*|*native*|*bwrap*|*firejail*|*landlock*
	What builds the sandbox.

*--network* *open*|*filtered*|*proxied*|*isolated*
	How the network is confined.

*--publish* [_address_:]_port_
	Make a server inside reachable: by you on this host, or by anyone at the address.

*--snapshot*, *--no-snapshot*
	Take a snapshot of the project first, or not. By default an agent that is launched by name gets one.

*--ide*
	Let Claude Code use the editor that has the project open. That can read your files and run code outside the sandbox.

*--dry-run*
	Print the plan, and run nothing.

*--quiet*
	Leave out the banner and the summary.

*--cleanup-materialized*
	At exit, remove the placeholders made for blocked paths.

*--json*
	Print the plan or a report as JSON.

*--help*, *--version*
	Print that, and exit.

# SUBCOMMANDS

*explain* _path_ | _host_[:_port_] | '$_variable_'
	Say what the sandbox allows, by which rule, and how to change that.

*config* *show* | *check* | *init* | *import* [_file_]
	Print the settings, try them, write a template, or convert the bash tool's files.

*home* [*--reset*]
	Print the path of the project's private home, or empty it.

*review* [*--accept* | *--reject*] [_path_...]
	Show the held changes to files that run code outside, and accept or reject them.

*changes* [*--patch*] [_session_]
	List what differs from the session's snapshot, or print it as a diff.

*undo* [*--session* _session_] [_path_...]
	Put the project, or those paths, back as the session found them.

*request* [*--write*] [*--why* _text_] [*--timeout* _seconds_] _target_
	Inside: ask the user for a path or a host, and wait. The status is 0 if it is granted, and 1 if not.

*requests* [*--follow*] [*--session* _session_]
	List the requests that wait, or ask about each as it comes.

*allow* [*--write*] [*--save*] [*--session* _session_] _target_
	Grant a path or a host to a running session, or to the project for good.

*deny* [*--session* _session_] _target_
	Refuse a request, or take a host back and end its connections.

*enter* [*--session* _session_] [*--*] [_command_...]
	Run a shell or a command in a running session.

*channel* [*--*] _command_...
	Run an agent that speaks the Agent Client Protocol, and talk to it through
	the Telegram bot that the config's *[channel]* section names.

*doctor* [*--slurm*]
	Say what this host can enforce, and how to mend what it cannot.

*verify* [*--slurm*]
	Plant canaries, and test that a real sandbox keeps from them.

*log* [*--follow*] [*--denied* [*--suggest*]] [_session_] [*--project* _dir_]
	Print the audit trail, or the config that would have allowed its denials.

*ps* | *stop* [_session_] [*--project* _dir_] [*--user* _name_]
	List sessions and their jobs, or end them.

# FILES

_/etc/agent-sandbox/sandbox.toml_
	The admin's policy.

_~/.config/agent-sandbox/sandbox.toml_, _conf.d/\*.toml_
	Your settings. The template describes each.

_~/.local/share/agent-sandbox-homes-USER/_
	The projects' private homes, held changes and snapshots.

_~/.local/state/agent-sandbox/_
	Logs, ledgers, and the requests of running sessions.

# EXIT STATUS

The command's. 125 is a failure of agent-sandbox itself, 126 a command that
cannot run, and 127 one that is not found.

# SEE ALSO

*sbatch*(1), *spank*(8)
