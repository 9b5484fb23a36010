// What the supervisor does in a project's store before and after a sandbox. See policy/model/store.hpp. All
// that the sandbox has of the store is the agent's, so no link is followed there.
#pragma once

#include "policy/plan/plan.hpp"
#include "sys/fd.hpp"

namespace sandbox {

class ProjectStore {
public:
    // Makes the plan's private directories, and brings the host's changes into their copies and
    // conversations.
    ProjectStore(const policy::Session& session, const policy::Plan& plan);

    // Call it when nothing runs in the sandbox any more. Returns warnings.
    [[nodiscard]] sys::Strings finish() const;
    // A line that names the visible files which the sandbox has left in its home; empty if there are none.
    [[nodiscard]] std::string describe_new_files(const policy::Layout& layout) const;

    sys::Strings warnings;

private:
    [[nodiscard]] sys::Fd directory_at(const std::string& directory) const;
    void update_copy(const policy::Mount& copy);
    void withdraw_copy(const std::string& path) const;
    void follow_saved_files() const;
    [[nodiscard]] std::map<std::string, std::string> visible_files(const policy::Layout& layout) const;

    const policy::Session& session_;
    const policy::Plan& plan_;
    std::map<std::string, std::string> stamps_; // of the visible files at the start
};

} // namespace sandbox
