// A tag names a job's project and session, and holds what Slurm would show had the job been submitted
// directly. It is the job's comment. Since sites rewrite comments, it is also the job's cluster constraint,
// which a job_submit script cannot change, and which means nothing outside a federation. Queued jobs and
// accounting keep tags, so this is a stored format:
//
//     agent-sandbox/1;p=PROJECT_HASH;s=SESSION[;x=COMMAND][;o=OUTPUT][;e=ERROR][;i=INPUT][;c=COMMENT][;r=RESERVATION]
//                    [;d=DIRECTORY]
//
// Values are percent-encoded. Readers skip letters that they do not know.
#pragma once

#include <optional>
#include <string>

namespace slurm {

// The working directory that Slurm is given. It runs the site's scripts there, outside the sandbox.
inline constexpr const char* given_directory = "/";
// How every version of a chaperon's tag begins.
inline constexpr std::string_view tag_family = "agent-sandbox/";
inline constexpr std::string_view tag_prefix = "agent-sandbox/1;";
inline constexpr size_t max_tag_size = 1024;

struct Tag {
    std::string project, session;
    std::string command, output, error, input, comment;
    std::string reservation = {}; // in the project's ledger
    std::string directory = {};

    // SHOWN is the working directory as Slurm has it.
    [[nodiscard]] std::string real_directory(const std::string& shown) const;
    bool operator==(const Tag&) const = default;
};

std::string hash_project(const std::string& path);

// Leaves out what is only for display if the tag would be too long. Throws if it still is.
std::string write_tag(Tag tag);
std::optional<Tag> read_tag(std::string_view text);

// A site's wrapper that evaluates its arguments, or splits them at spaces, would make commands or options of
// the agent's text. These two form its first argument, so that it fails instead. The tag's --comment
// overrides them.
inline constexpr const char* evaluation_check = "--comment=)";
inline constexpr const char* splitting_check = "--agent-sandbox-needs-the-wrapper-to-quote-its-arguments";

// The word in TEXT that is a tag; empty if there is none.
std::string_view find_tag(std::string_view text);
std::optional<Tag> tag_of_job(std::string_view comment, std::string_view cluster_constraint);

} // namespace slurm
