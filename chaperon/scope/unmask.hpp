// Unmasking: Slurm knows a job by its tag, a stand-in for its log and the job entry, and this shows what was
// submitted instead.
#pragma once

#include "chaperon/scope/scope.hpp"
#include "chaperon/scope/structured.hpp"
#include "slurm/file_pattern.hpp"

namespace chaperon {

enum class Field : std::uint8_t {
    comment,
    cluster_constraint,
    command,
    output,
    error,
    input,
    submit_line,
    directory
};

// The field that Slurm's formats and JSON keys call NAME, in any case.
std::optional<Field> field_named(const std::string& name);

// How a command shows the files of a job's stdin, stdout and stderr.
struct FileStyle {
    enum class Form : std::uint8_t {
        expanded, // as in /work/slurm-12.out
        pattern,  // as in /work/slurm-%j.out
        stored    // the same, except that the controller stores no default before 25.11
    };
    Form form;
    std::string user;
    std::function<unsigned long()> slurm_release;
    std::string directory = {};      // the job's, as Slurm shows it
    slurm::PatternValues known = {}; // what Slurm shows of the job for further letters
};

FileStyle file_style(const Caller& caller, bool expands);

// SHOWN is what Slurm says of JOB. Returns none where it would have had no value.
std::optional<std::string> unmask(Field field, const std::string& shown, const KnownJob& job,
                                  const FileStyle& style);

// A field of WIDTH columns, as printf makes it; 0 leaves it as it is.
std::string fit(std::string text, size_t width, bool right);

// Drops the jobs and steps that are out of scope from Slurm's JSON, and unmasks the others.
DocumentFilter unmask_jobs(const Scope& scope, const FileStyle& style);

} // namespace chaperon
