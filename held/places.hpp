// Which paths are protected in a project, and what kind of thing each is.
#pragma once

#include "held/files.hpp"
#include "held/git_settings.hpp"
#include "policy/plan/plan.hpp"

#include <set>

namespace held {

enum class Kind : std::uint8_t {
    plain,
    git_config,
    pointer,        // tells git where a repository is
    rebase_steps,   // of a rebase that has stopped; some may be commands
    merge_strategy, // likewise; one with a slash is a program in the project
};

class Places {
public:
    Places(const policy::Session& session, const policy::Plan& plan);

    // The project's git directories that the plan knows of, and the FOUND ones.
    [[nodiscard]] std::set<std::string> repositories(const sys::Strings& found) const;
    // The paths that the plan knows of, and that git looks at in each of the REPOSITORIES. Some may be
    // missing, or lead through links.
    [[nodiscard]] std::set<std::string> paths(const std::set<std::string>& repositories) const;
    [[nodiscard]] sys::Strings paths_in_repository(const std::string& directory) const;
    [[nodiscard]] static Kind kind_of(const std::string& path);
    [[nodiscard]] bool protects_git() const { return !git_patterns_.empty(); }

    // Whether PATH is blocked, or lies in a directory that is.
    [[nodiscard]] bool is_hidden(const std::string& path) const;
    // Whether the sandbox could write there, if no mount were on PATH itself.
    [[nodiscard]] bool is_in_reach(const std::string& path) const;

    // The repository that a pointer names, if git itself would have made that pointer. Otherwise empty.
    [[nodiscard]] std::string usual_target(const std::string& path, const File& pointer) const;
    // What may stand at PATH without the user's word, once an agent has changed ACCEPTED to CHANGED.
    [[nodiscard]] std::optional<File>
    harmless_version(const std::string& path, const std::optional<File>& accepted, const File& changed) const;

private:
    [[nodiscard]] bool is_usual_place(const std::string& directory) const;
    [[nodiscard]] PathJudge judge_for(const std::string& config) const;

    const policy::Session& session_;
    const policy::Plan& plan_;
    sys::Strings patterns_, git_patterns_;
    std::set<std::string> hidden_;
};

} // namespace held
