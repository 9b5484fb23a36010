// The places in a home directory where well-known tools keep logins and keys.
#pragma once

#include "sys/path.hpp"

namespace policy {

// clang-format off
inline constexpr std::string_view secret_stores =
    ".ssh .aws .gnupg .netrc .git-credentials .config/git/credentials .config/gh .config/glab-cli .config/hub "
    ".docker/config.json .config/containers/auth.json .apptainer/remote.yaml .apptainer/docker-config.json "
    ".singularity/remote.yaml .singularity/docker-config.json .kube .azure .config/gcloud .config/rclone .s3cfg "
    ".boto .globus .irods .pgpass .my.cnf .vault-token .password-store .local/share/keyrings .mozilla "
    ".npmrc .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .julia/servers "
    ".mamba/auth .rattler .continuum/anaconda-client .config/binstar .local/share/uv/credentials .Renviron "
    ".cache/huggingface/token .cache/huggingface/stored_tokens .huggingface .kaggle .config/kaggle "
    ".bash_history .zsh_history .claude.json .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json "
    ".qwen/oauth_creds.json .copilot/config.json .config/github-copilot .pi/agent/auth.json "
    ".local/share/opencode/auth.json .aider/oauth-keys.env";
// clang-format on

// The first of them that PATH is, holds or lies in; empty if none.
inline std::string secret_store_at(const std::string& path, const std::string& home) {
    for (const auto& name : sys::words(secret_stores))
        if (std::string store = sys::under(home, name); sys::within(store, path) || sys::within(path, store))
            return store;
    return {};
}

} // namespace policy
