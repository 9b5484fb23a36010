#include "audit/log.hpp"
#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/exports.hpp"
#include "chaperon/commands/script.hpp"
#include "chaperon/commands/submission.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/request/cluster.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <unistd.h>

namespace chaperon {
namespace {

struct Script {
    std::string text;
    std::string path; // empty for --wrap and stdin
    std::string default_name;
};

// sbatch looks for a bare name in the working directory, and then along PATH.
Script read_script_file(const Caller& caller, const std::string& name) {
    sys::Strings candidates{name};
    if (!name.starts_with('/') && !name.starts_with('.')) {
        candidates = {sys::under(caller.request.directory, name)};
        for (const auto& directory : sys::split(caller.variable("PATH"), ':'))
            candidates.push_back(sys::under(directory, name));
    }
    for (const auto& path : name.empty() ? sys::Strings{} : candidates) {
        try {
            return {caller.read(path), path, sys::leaf(name)};
        } catch (const sys::Error& error) {
            if (error.code() == EISDIR) return {};
            if (error.code() != ENOENT && error.code() != EACCES && error.code() != ENOTDIR) throw;
        }
    }
    throw SlurmError(sys::cat("sbatch: error: Unable to open file ", name, "\n"));
}

Script read_script(const Caller& caller, const std::vector<Options>& typed, const sys::Strings& operands) {
    std::optional<std::string> wrap;
    for (const auto& options : typed)
        if (options.has("wrap")) wrap = options.value("wrap");
    if (wrap && !operands.empty())
        throw SlurmError("sbatch: error: Script arguments not permitted with --wrap option\n");
    if (wrap) return {script_for_wrap(*wrap), "", "wrap"};
    return operands.empty() ? Script{caller.read(""), "", "sbatch"} : read_script_file(caller, operands[0]);
}

// For each component: its directives, then variables, then the command line.
std::vector<Options> combine(const Caller& caller, const Script& script, const std::vector<Options>& typed) {
    const std::string file = script.path.empty() ? "stdin" : sys::leaf(script.path);
    const bool escapes_spaces = sys::includes(script.text, "\\ ") && slurm_release(caller) >= 2405;
    const Directives directives = read_directives(script.text, file, escapes_spaces);
    caller.print_error(directives.warnings);
    std::vector<Options> components;
    for (size_t i = 0; i < std::max(typed.size(), directives.components.size()); ++i) {
        sys::Strings words = i < directives.components.size() ? directives.components[i] : sys::Strings{};
        Options& options = components.emplace_back(take_directives(caller, words));
        if (!words.empty())
            throw SlurmError(
                sys::cat("sbatch: error: Invalid directive found in batch script: ", words[0], "\n"), 255);
        options.add(ambient_options(caller));
        options.add(typed[std::min(i, typed.size() - 1)]);
    }
    if (!directives.foreign.empty() && !components[0].has("ignore-pbs"))
        deny("\"", directives.foreign,
             "\" is not allowed: only #SBATCH directives can be checked; rewrite it, or add --ignore-pbs");
    return components;
}

struct Streams {
    Submission::StreamFile output, error, input;

    // Slurm writes to the STAGING file in place of a log that the entry opens.
    [[nodiscard]] sys::Strings for_slurm(const std::string& staging) const {
        const std::string out = output.for_slurm ? output.pattern : staging;
        const std::string err = error.for_slurm ? error.pattern : staging;
        sys::Strings words{"--output=" + out};
        if (err != out) words.push_back("--error=" + err);
        if (input.for_slurm) words.push_back("--input=" + input.pattern);
        return words;
    }
};

Streams streams_of(const Submission& submission, const Options& options) {
    const auto file_for = [&](const char* name, const Submission::StreamFile& fallback) {
        const auto pattern = options.value(name);
        if (!pattern) return fallback;
        if (pattern->empty()) sys::fail("--", name, " is empty; name a file");
        return submission.file_for(options, name, sys::lower(*pattern) == "none" ? "/dev/null" : *pattern);
    };
    const char* usual = options.has("array") ? "slurm-%A_%a.out" : "slurm-%j.out";
    const auto output =
        options.has("output") ? file_for("output", {}) : submission.file_for(options, "output", usual);
    return {output, file_for("error", output), file_for("input", {})};
}

policy::Task task_of(const Submission& submission, const Options& options, const Streams& streams) {
    const auto for_entry = [](const Submission::StreamFile& file) {
        return file.for_slurm ? "" : file.pattern;
    };
    return {submission.directory_of(options), for_entry(streams.input), for_entry(streams.output),
            for_entry(streams.error), submission.appends(options)};
}

policy::Job job_of(const Caller& caller, const Options& options, const policy::Task& task) {
    policy::Job job;
    job.tasks = {task};
    job.submit_directory = caller.request.directory;
    const auto list = options.value("export");
    const auto file = options.value("export-file");
    job.environment =
        exported(file ? exported(caller.request.environment, "NIL") : caller.request.environment,
                 list.value_or("ALL"));
    if (file)
        job.environment.merge(sys::parse_environment(
            caller.read(sys::to_number(*file) ? "/dev/fd/" + *file : *file, options.trusts("export-file"))));
    if (list) job.environment.emplace("SLURM_EXPORT_ENV", *list);
    job.login = options.has("get-user-env") || wants_login(list.value_or("ALL"));
    return job;
}

slurm::Tag display_of(const Script& script, const Options& options, const std::string& directory,
                      const Streams& streams) {
    slurm::Tag tag;
    tag.command = script.path;
    if (options.has("output") || options.has("array"))
        tag.output = sys::under(directory, streams.output.pattern);
    if (options.has("error")) tag.error = sys::under(directory, streams.error.pattern);
    if (options.has("input")) tag.input = sys::under(directory, streams.input.pattern);
    return tag;
}

// A job fails if Slurm cannot open its log. That the nodes can write to the home directory is certain only if
// the project lies there. Whoever has moved the state directory out of it has chosen a place for them.
bool can_stage(const policy::Session& session) try {
    if (!sys::within(session.project, session.home) && sys::within(session.state_directory, session.home))
        return false;
    sys::make_directories(session.staging_directory(), 0700);
    return true;
} catch (const sys::Error&) {
    return false;
}

// From "Submitted batch job 12", perhaps "on cluster c", or from what --parsable prints: "12" or "12;c".
std::optional<unsigned long> job_in(const std::string& output) {
    constexpr std::string_view start = "Submitted batch job ";
    std::optional<unsigned long> id;
    for (const auto& line : sys::lines(output))
        if (const auto found = sys::to_number(
                line.starts_with(start) ? sys::leading_digits(std::string_view(line).substr(start.size()))
                                        : std::string_view(line).substr(0, line.find(';'))))
            id = found;
    return id;
}

} // namespace

int sbatch(const Caller& caller) {
    sys::Strings operands = caller.request.arguments;
    std::vector<Options> typed{take_options(caller, operands)};
    while (take_separator(operands)) typed.push_back(take_options(caller, operands));
    std::erase(operands, separator);

    const Script script = read_script(caller, typed, operands);
    check_script(script.text);
    audit::log(audit::Level::debug, "script: " + script.text);
    const std::vector<Options> components = combine(caller, script, typed);

    const policy::Session& session = caller.context.session;
    const bool is_staged = can_stage(session);
    const std::string staging = is_staged
                                    ? sys::replace_all(session.staging_directory(), "%", "%%") + "/%j.log"
                                    : policy::log_terminal;
    Submission submission(caller);
    submission.default_name = script.default_name;
    const std::string wrapped = submission.client.attach(
        sys::memory_file("script", policy::wrap_script(session.entry, script.text,
                                                       is_staged ? "" : session.staging_directory())));
    const Streams streams = streams_of(submission, components[0]);
    const policy::Task task = task_of(submission, components[0], streams);
    const std::string name = components[0].value("job-name").value_or(script.default_name);
    slurm::Tag tag;
    for (const auto& options : components) {
        tag = submission.add_component(options, task.directory,
                                       display_of(script, components[0], task.directory, streams));
        if (!options.has("job-name")) submission.name_component(name);
        submission.client.add({"--export=ALL", "--ignore-pbs"});
        submission.client.add(streams.for_slurm(staging));
    }
    submission.client.add({wrapped});
    if (!operands.empty()) submission.client.add({operands.begin() + 1, operands.end()});
    policy::Job job = job_of(caller, components[0], task);
    // Before 24.11, Slurm sets none for a script from stdin.
    if (script.default_name == "sbatch" && !components[0].has("job-name") && slurm_release(caller) < 2411)
        job.placeholders.emplace_back("SLURM_JOB_NAME");
    submission.attach_job(std::move(job));
    if (components[0].has("wait")) return submission.run();
    const sys::Fd printed = sys::memory_file("stdout", "");
    submission.client.program.fds[STDOUT_FILENO] = printed.get();
    const int status = submission.run();
    const std::string text = sys::content_of(printed);
    if (const auto id = job_in(text); id && status == 0) {
        audit::record(audit::Event::submission, std::to_string(*id),
                      sys::cat("job ", *id, " is submitted, named ", name));
        // What a wrapper prints may hold the agent's words, so it proves nothing.
        if (components.size() == 1 && policy::wrapper_for(session, "sbatch").empty())
            caller.context.known_jobs.remember(
                {*id, *id, tag, name, components[0].value("array").value_or("N/A")});
    }
    caller.print(text);
    return status;
}

} // namespace chaperon
