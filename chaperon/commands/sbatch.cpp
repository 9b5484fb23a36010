#include "audit/log.hpp"
#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/exports.hpp"
#include "chaperon/commands/foreign_directives.hpp"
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

// Adds the script's #BSUB lines to its DIRECTIVES, or else its #PBS lines.
void add_foreign(const Caller& caller, const Script& script, const std::string& file, bool escapes_spaces,
                 Options& directives) {
    Translation translation;
    if (const auto bsub = read_foreign_lines(script.text, "#BSUB", file, escapes_spaces))
        translation = translate_bsub(*bsub);
    else if (const auto pbs = read_foreign_lines(script.text, "#PBS", file, escapes_spaces))
        translation = translate_pbs(*pbs, directives);
    directives.add(take_directives(caller, translation.words));
    if (!translation.umask.empty() && caller.variable("SLURM_UMASK").empty())
        directives.read_variables({{"SLURM_UMASK", translation.umask}});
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
        Options given = ambient_options(caller);
        given.add(typed[std::min(i, typed.size() - 1)]);
        if (!options.has("ignore-pbs") && !given.has("ignore-pbs"))
            add_foreign(caller, script, file, escapes_spaces, options);
        options.add(given);
    }
    return components;
}

struct Streams {
    Submission::StreamFile output, error, input;

    // Slurm writes to a terminal in place of a log that the entry opens.
    [[nodiscard]] sys::Strings for_slurm() const {
        const std::string out = output.for_slurm ? output.pattern : policy::log_terminal;
        const std::string err = error.for_slurm ? error.pattern : policy::log_terminal;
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

// From "Submitted batch job 12", perhaps "on cluster c", or from what --parsable prints: "12" or "12;c".
std::optional<unsigned long> job_in(std::string_view line) {
    constexpr std::string_view start = "Submitted batch job ";
    return sys::to_number(line.starts_with(start) ? sys::leading_digits(line.substr(start.size()))
                                                  : sys::trim(line.substr(0, line.find(';'))));
}

// Calls ON_ID as soon as sbatch prints the job's id, which with --wait is long before it ends. With --quiet
// it would print none, so that option is taken away, and what it would have silenced is dropped here.
int submit(const Caller& caller, Submission& submission, bool is_quiet,
           const std::function<void(unsigned long)>& on_id) {
    Client& client = submission.client;
    client.on_line = [&](const std::string& line) {
        const auto id = job_in(line);
        if (id) on_id(*id);
        if (!id || !is_quiet) caller.print(line);
    };
    if (!is_quiet) return submission.run();
    const sys::Fd errors = sys::memory_file("stderr", "");
    client.program.fds[STDERR_FILENO] = errors.get();
    const int status = submission.run();
    for (const auto& line : sys::lines(sys::content_of(errors)))
        if (!line.starts_with("sbatch: ") || line.starts_with("sbatch: error") ||
            line.starts_with("sbatch: fatal"))
            caller.print_error(line + "\n");
    return status;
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
    Submission submission(caller);
    submission.default_name = script.default_name;
    const std::string wrapped =
        submission.client.attach(sys::memory_file("script", policy::wrap_script(session, script.text)));
    const Streams streams = streams_of(submission, components[0]);
    const policy::Task task = task_of(submission, components[0], streams);
    const std::string name = components[0].value("job-name").value_or(script.default_name);
    slurm::Tag tag;
    for (const auto& options : components) {
        tag = submission.add_component(options, task.directory,
                                       display_of(script, components[0], task.directory, streams));
        if (!options.has("job-name")) submission.name_component(name);
        submission.client.add({"--export=ALL", "--ignore-pbs"});
        submission.client.add(streams.for_slurm());
    }
    // sbatch refuses the two together.
    const bool is_quiet = components[0].has("quiet") && !components[0].has("verbose");
    if (is_quiet) std::erase(submission.client.program.arguments, "--quiet");
    submission.client.add({wrapped});
    if (!operands.empty()) submission.client.add({operands.begin() + 1, operands.end()});
    policy::Job job = job_of(caller, components[0], task);
    // Before 24.11, Slurm sets none for a script from stdin.
    if (script.default_name == "sbatch" && !components[0].has("job-name") && slurm_release(caller) < 2411)
        job.placeholders.emplace_back("SLURM_JOB_NAME");
    submission.attach_job(std::move(job));
    return submit(caller, submission, is_quiet, [&](unsigned long id) {
        audit::record(audit::Event::submission, std::to_string(id),
                      sys::cat("job ", id, " is submitted, named ", name));
        // What a wrapper prints may hold the agent's words, so it proves nothing.
        if (components.size() == 1 && policy::wrapper_for(session, "sbatch").empty())
            caller.context.known_jobs.remember(
                {id, id, tag, name, components[0].value("array").value_or("N/A")});
    });
}

} // namespace chaperon
