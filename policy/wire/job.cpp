#include "policy/wire/job.hpp"

#include "sys/record.hpp"

#include <set>

namespace policy {
namespace {

constexpr size_t chunk_size = 100'000; // Linux allows 128 KiB in one variable
constexpr size_t max_chunks = 12;      // and usually 2 MiB in all
constexpr std::string_view marker = "\nexit 125 # The submitted script follows.\n";

} // namespace

std::string option_variable(std::string_view command) { return sys::upper(command) + "_AGENT_SANDBOX"; }

bool is_from_chaperon(const sys::Environment& environment) {
    return environment.contains(sys::cat(job_variable, 0));
}

sys::Environment job_to_variables(const Job& job) {
    const std::string text = sys::to_base64(sys::encode(job, sys::Encoding::shortest));
    if (text.size() > chunk_size * max_chunks)
        sys::fail("the environment and arguments are larger than the limit of ",
                  chunk_size * max_chunks / 4 * 3, " bytes");
    sys::Environment variables;
    for (size_t i = 0; i * chunk_size < text.size(); ++i)
        variables[sys::cat(job_variable, i)] = text.substr(i * chunk_size, chunk_size);
    return variables;
}

Job job_from_variables(const sys::Environment& environment) {
    std::string text;
    for (size_t i = 0; i < max_chunks; ++i) text += sys::lookup(environment, sys::cat(job_variable, i));
    if (text.empty())
        sys::fail("the job's description did not arrive; the job entry is for the chaperon's use only");
    return sys::decode<Job>(sys::from_base64(text));
}

sys::Environment job_environment(const Job& job, const sys::Environment& entry, const Variables& variables) {
    sys::Environment environment = job.environment;
    const std::string root = sys::lookup(variables.set, inside::root_variable);
    if (!root.empty() && environment.contains("PATH"))
        environment["PATH"] =
            sys::replace_all(environment["PATH"], inside::directory, root + inside::directory);
    for (const auto& [name, value] : variables.applied_to(entry)) {
        if (name.starts_with(job_variable) ||
            (variables.set.contains(name) && sys::contains(job.unset, name)))
            continue;
        // Variables that describe this sandbox override those from the submitter's.
        if (name == "SANDBOX_BACKEND" || (!root.empty() && name != "PATH" && value.starts_with(root)))
            environment.erase(name);
        // Slurm sets TMPDIR only if it is unset, so the agent's value wins.
        if (name == "TMPDIR" || variables.set.contains(name))
            environment.emplace(name, value);
        else if (!sys::contains(job.placeholders, name))
            environment[name] = value;
    }
    for (const auto& name : job.forwarded)
        if (!entry.contains(name)) environment.erase(name);
    if (!job.submit_directory.empty()) environment["SLURM_SUBMIT_DIR"] = job.submit_directory;
    return environment;
}

std::string wrap_script(const Session& session, std::string_view script) {
    const std::string program = sys::shell_quote(session.entry);
    const std::string jobs = sys::shell_quote(session.jobs_directory());
    // The tasks of an array share one file.
    std::string wrapped =
        sys::cat("#!/bin/sh\n[ -x ", program,
                 " ] || {\nwhy=", sys::shell_quote("agent-sandbox: this node lacks " + session.entry),
                 " PATH=", sys::shell_quote(session.slurm_programs), R"(:$PATH
id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID} task=${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
comment=$(squeue -hj "$id$task" -o %k | head -n 1)
[ -z "$comment" ] || scontrol update JobId="$id$task" Comment="$comment $why"
mkdir -p -m 700 )",
                 jobs, R"( && echo "$why" >)", jobs, "/\"$id\".log\n}\n");
    wrapped += sys::cat("exec ", program, R"( batch "$0" "$@")", marker);
    for (const auto& line : sys::split(script, '\n'))
        wrapped += sys::cat(line.starts_with('#') || line.starts_with(' ') ? " " : "", line, "\n");
    return wrapped;
}

std::string unwrap_script(std::string_view wrapped) {
    const size_t start = wrapped.find(marker);
    if (start == std::string_view::npos) sys::fail("the batch script was changed after submission");
    auto lines = sys::lines(wrapped.substr(start + marker.size()));
    for (auto& line : lines)
        if (line.starts_with(' ')) line.erase(0, 1);
    return sys::join(lines, "\n");
}

std::string node_list_of(const sys::Environment& environment, bool batch) {
    const bool forgeable = !batch && is_from_chaperon(environment);
    std::set<std::string> lists;
    for (const auto& [name, value] : environment)
        if ((forgeable ? name == nodes_variable : name.starts_with("SLURM_JOB_NODELIST")) ||
            (!batch && name == "SLURM_STEP_NODELIST"))
            lists.insert(value);
    return sys::join({lists.begin(), lists.end()}, ",");
}

} // namespace policy
