# shellcheck shell=bash disable=SC2088
# Source e2e.bash, or a file that does, first.

# firejail takes the cluster for a container, unless this variable tells it that it is one that can hold a sandbox.
use_backend() {
  as_root 'printf "#!/bin/sh\ncontainer=lxc exec /usr/bin/firejail \"\$@\"\n" | install /dev/stdin /usr/local/libexec/firejail'
  put '~/.config/agent-sandbox/conf.d/backend.toml' <<END
sandbox_backend = "$1"
firejail = "/usr/local/libexec/firejail"
END
}

# Like `inside`, without the backend's warnings.
quietly() { outside "set -o pipefail; ${before:-} agent-sandbox --quiet bash -c ${1@Q} 2>&1 | sed '/^agent-sandbox: warning: the .* backend cannot/d'"; }
