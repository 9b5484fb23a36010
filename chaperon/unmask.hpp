// Slurm knows a job by its tag, its staging file and the entry. This turns those back into what was
// submitted.
#pragma once

#include "chaperon/scope.hpp"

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

// SHOWN is what Slurm says. Returns none where it would have had no value.
std::optional<std::string> unmask(Field field, const std::string& shown, const Tag& tag);

// The file that the stream goes to, as scontrol shows it.
std::string stream_file(Field field, const KnownJob& job, const Tag& tag, const std::string& directory,
                        const std::string& user);

// A field of WIDTH columns, as printf makes it; 0 leaves it as it is.
std::string fit(std::string text, size_t width, bool right);

// Drops the jobs and steps that are out of scope from Slurm's JSON, and unmasks the others.
std::string unmask_json(const std::string& text, const Scope& scope, const std::string& user);

} // namespace chaperon
