agent-sandbox(1)

# NAME

agent-sandbox - run a coding agent in a sandbox that can still use Slurm

# SYNOPSIS

*agent-sandbox* [_option_...] [*--*] _command_ [_argument_...]

*agent-sandbox* [_option_...] _subcommand_ [_argument_...]

# DESCRIPTION

*agent-sandbox* runs a command, such as a coding agent, in a sandbox. The command
can write to one directory, the _project_, and can submit jobs. It cannot read
your keys or other people's data, and its jobs are confined too.

One such launch, together with the jobs that it submits, is a _session_. Each
session has an id, which *log* and *ps* show. To run a program that has the name
of a subcommand, put *--* before it.

# OPTIONS

*--project-dir* _dir_
	Make _dir_ the project. The default is the top of the git repository that
	you are in, or else the current directory.

*--backend* *auto*|*native*|*bwrap*|*firejail*|*landlock*
	Choose what builds the sandbox. The default, *auto*, takes the strongest
	that works on this host, but not *landlock*.

*--network* *open*|*filtered*|*proxied*|*isolated*
	Allow the whole network, what the rules allow (the default), the same
	through a proxy only, or nothing.

*--publish* [_address_:]_port_
	Make a server inside reachable by you on this host's loopback, or by anyone
	who can reach _address_. You can repeat this option.

*--snapshot*, *--no-snapshot*
	Save a copy of the project first, for *changes* and *undo*, or do not. By
	default a snapshot is taken if the command is a known agent.

*--ide*
	Let Claude Code use the editor that has the project open. Through the editor,
	the agent can read your files and run code outside the sandbox.

*--dry-run*
	Print what the sandbox would have, and run nothing.

*--quiet*
	Leave out the opening line and the closing summary. Warnings still show.

*--cleanup-materialized*
	At exit, remove the empty placeholders that were made for blocked paths that
	did not exist.

*--json*
	Print JSON. This goes with *--dry-run*, and with the subcommands that report
	something.

*-h*, *--help*, *--version*
	Print the help or the version, and exit.

# SUBCOMMANDS

Only *request*, *explain* and *config show* work inside a sandbox. A _target_ is
a path, _host_[:_port_], a set of hosts such as *@python*, or the SSH URL of a
git repository.

*explain* _path_ | _host_[:_port_] | '$_variable_'
	Say whether the sandbox has it, by which rule, and how to change that.

*config* *show* | *check* | *init* | *import* [_file_]
	*show* prints each setting, with the file and line that it came from.
	*check* loads the settings and plans a launch without starting it. *init*
	writes a commented template. *import* converts the config files of
	sandbox-exec.sh to TOML, or prints the TOML for _file_.

*home* [*--reset*]
	Print the path of the project's private home, which is what its sandboxes
	see at ~. *--reset* empties it.

*review* [*--accept* | *--reject*] [_path_...]
	Show a sandbox's changes to git hooks and other files that run code outside.
	Those changes take effect outside only when you accept them. On a terminal,
	*review* asks about each. *--accept* and *--reject* answer for all of them,
	or for those at or below each _path_.

*changes* [*-p* | *--patch*] [_session_]
	List what has changed in the project since its latest snapshot, or since that
	of _session_. *--patch* prints a diff.

*undo* [*--session* _session_] [_path_...]
	Put the project, or those paths, back as they were at the latest snapshot, or
	at that of _session_.

*request* [*--write*] [*--why* _text_] [*--timeout* _seconds_] _target_
	From inside a sandbox, ask the user for _target_, and wait for the answer.
	*--write* asks for write access, *--why* gives the user a reason, and
	*--timeout* replaces the default wait of five minutes. The status is 0 if the
	request is granted, and 1 if not.

*requests* [*-f* | *--follow*] [*--session* _session_]
	List the requests that wait for your answer, of all sessions or of one.
	*--follow* keeps running, and asks you about each as it comes.

*allow* [*--write*] [*--save*] [*--session* _session_] _target_
	Grant _target_ to a running session. By default that is the project's session
	that has asked, or else its latest. *--write* grants write access. *--save*
	also adds the grant to the project's settings.

*deny* [*--session* _session_] _target_
	Refuse a request. For a host, also block it for the session and end its
	connections.

*enter* [*--session* _session_] [*--*] [_command_...]
	Run a shell or a command in a session that is running on this host.

*channel* [*--*] _command_...
	Run an agent that speaks the Agent Client Protocol, and talk to it through
	the Telegram bot that the config's *[channel]* section names.

*doctor* [*--slurm*]
	Say what this host can enforce, with a remedy for each problem. *--slurm* also
	runs a job, to check a compute node.

*verify* [*--slurm*]
	Make test files and servers, and check that a real sandbox cannot reach them.
	*--slurm* also checks jobs.

*log* [*-f* | *--follow*] [*--denied* [*--suggest*]] [_session_] [*--project* _dir_]
	Print the audit trail of all your sessions, of one, or of one project.
	*--follow* waits for more. *--denied* prints only the denials, and *--suggest*
	prints the config that would have allowed them.

*ps* [_session_] [*--project* _dir_] [*--user* _name_]
	List your sessions on all hosts, and their jobs. The arguments narrow the
	list. Root sees every user's jobs, and their sessions on this host.

*stop* [_session_] [*--project* _dir_] [*--user* _name_]
	End the sessions that the arguments select, and cancel their jobs. It needs at
	least one argument, and only root can name another user.

# ENVIRONMENT

*HOME_ACCESS*, *SLURM_SCOPE*, *SANDBOX_BACKEND*, *SANDBOX_QUIET*,
*SANDBOX_NPROC_LIMIT* and *CLEANUP_MATERIALIZED_BLOCKED_FILES* override the
settings of the same name. *XDG_CONFIG_HOME* and *XDG_STATE_HOME* move the config
and the logs.

Inside a sandbox, *SANDBOX_ACTIVE* is 1, and *SANDBOX_BACKEND* and
*SANDBOX_PROJECT_DIR* name its backend and its project.

# FILES

_/etc/agent-sandbox/sandbox.toml_
	The admin's policy.

_~/.config/agent-sandbox/sandbox.toml_, _conf.d/\*.toml_
	Your settings. The template describes each.

_~/.local/share/agent-sandbox-homes-USER/_
	The projects' private homes, changes that wait for review, and snapshots.

_~/.local/state/agent-sandbox/_
	Logs, the records of job budgets, and the requests of running sessions.

# EXIT STATUS

The exit status is the command's. It is 125 if *agent-sandbox* itself fails, 126
if the command cannot run, and 127 if the command is not found.

# EXAMPLES

```
agent-sandbox claude               # run an agent in this project
agent-sandbox sbatch job.sh        # submit a script that an agent wrote
agent-sandbox requests --follow    # answer the agent's requests
agent-sandbox explain ~/data       # find out why that is denied
```

# SEE ALSO

*sbatch*(1), *spank*(8)
