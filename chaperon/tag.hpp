// The tag is a job's Slurm comment. It says whose job it is, and what Slurm would show of the job had it been
// submitted directly. Queued jobs and accounting keep tags, so this is a stored format:
//
//     agent-sandbox/1;p=PROJECT_HASH;s=SESSION[;x=COMMAND][;o=OUTPUT][;e=ERROR][;i=INPUT][;c=COMMENT][;r=RESERVATION]
//                    [;d=DIRECTORY]
//
// Values are percent-encoded. Readers skip letters that they do not know.
#pragma once

#include <optional>
#include <string>

namespace chaperon {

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

} // namespace chaperon
