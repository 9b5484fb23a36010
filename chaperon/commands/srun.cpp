#include "chaperon/commands/broadcast.hpp"
#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/exports.hpp"
#include "chaperon/commands/multi_prog.hpp"
#include "chaperon/commands/step_visit.hpp"
#include "chaperon/commands/submission.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/request/cluster.hpp"
#include "chaperon/scope/scope.hpp"
#include "slurm/file_pattern.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace chaperon {
namespace {

struct Component {
    Options options;
    sys::Strings command;
};

std::vector<Component> components_of(const Caller& caller) {
    std::vector<Component> components;
    sys::Strings words = caller.request.arguments;
    do {
        Options options = ambient_options(caller);
        // Slurm carries these over from one component to the next, and would not see the ones that we handle.
        for (const char* name : {"chdir", "comment", "error", "export", "input", "job-name", "output"})
            if (const Option* earlier = components.empty() ? nullptr : components.back().options.find(name);
                earlier && !earlier->from_variable)
                options.parse({earlier->word()});
        options.add(take_options(caller, words));
        const auto end = std::ranges::find(words, separator);
        components.push_back({std::move(options), {words.begin(), end}});
        words.erase(words.begin(), end);
    } while (take_separator(words));
    return components;
}

void check_jobs(const Caller& caller, const Options& options) {
    for (const auto& option : options.all()) {
        if (option.name != "jobid" || option.trusted ||
            (option.value == caller.context.job && !caller.context.job.empty()))
            continue;
        if (option.from_variable && &option != options.find("jobid")) continue;
        const std::string job = option.value.value_or("");
        if (!Scope::of_known(caller, sys::to_number(job) ? job : "") &&
            Scope::of_queue(caller).select(job) != job)
            deny(option.from_variable ? "$SLURM_JOB_ID=" : "--jobid=", job,
                 " is not allowed: this sandbox's scope has no such job; squeue lists those that it has");
    }
}

// Those of the job that the step is added to. A step that gets a job of its own spans all of it.
std::string nodes_of(const Caller& caller, const Options& options) {
    const auto job = options.value("jobid");
    if (!job) return {};
    if (*job == caller.context.job && !caller.context.nodes.empty()) return caller.context.nodes;
    Client squeue(caller, "squeue", {"--noheader", "--all", "--format=%N", "--jobs=" + *job});
    return sys::join(sys::words(squeue.capture().out), ",");
}

// A task can ask srun's PMI-2 server to spawn more tasks, and srun then runs another srun with the task's own
// words.
bool may_use_pmi2(const Caller& caller, const Options& options) {
    const bool by_default = caller.context.site.default_mpi.value_or("pmi2").ends_with("pmi2");
    sys::Strings choices{options.value("mpi").value_or("")};
    for (const auto& [name, value] : options.variables())
        if (name.starts_with("SLURM_MPI_TYPE_")) choices.push_back(value);
    return std::ranges::any_of(choices, [&](const std::string& choice) {
        return choice.empty() ? by_default : sys::lower(choice) == "pmi2";
    });
}

// What srun takes for a choice among the tasks, and not for a file.
std::optional<std::string> task_choice(const std::string& value, const Options& options) {
    if (sys::lower(value).starts_with("all") || value.starts_with('-')) return "all";
    if (sys::lower(value) == "none") return "none";
    // slurmstepd would open a number that overflows its int as a file.
    const auto tasks =
        std::min<unsigned long>(sys::to_number(options.value("ntasks").value_or("")).value_or(1), INT32_MAX);
    if (const auto task = sys::to_number(value); task && *task < tasks) return std::to_string(*task);
    return std::nullopt;
}

class Step {
public:
    explicit Step(const Caller& caller) : caller_(caller), submission_(caller), client_(submission_.client) {}

    void add(const Component& component, bool alone) {
        const auto& [options, command] = component;
        check_jobs(caller_, options);
        if (may_use_pmi2(caller_, options)) submission_.may_exec = false;
        policy::Task& task = job_.tasks.emplace_back();
        task.directory = submission_.directory_of(options);
        task.append = submission_.appends(options);

        slurm::Tag tag;
        tag.command = command.empty() ? "" : command[0];
        submission_.add_component(options, task.directory, tag);
        submission_.default_name = sys::leaf(tag.command);
        name_step(options, tag.command);
        client_.add({"--export=ALL"});
        task.input = route(options, "input");
        task.output = route(options, "output");
        task.error = options.has("error") ? route(options, "error") : task.output;
        task.labels = options.has("label") && (!task.output.empty() || !task.error.empty());
        task.prolog = program_of(options, "task-prolog");
        task.epilog = program_of(options, "task-epilog");
        if (options.has("bcast") && !command.empty()) {
            if (options.has("multi-prog"))
                throw SlurmError("srun: error: --bcast and --multi-prog cannot be combined\n");
            task.broadcast = broadcast_program(caller_, options, command[0], task.directory);
        }
        if (const std::string step =
                step_to_visit(options, command, caller_.variable(policy::visit_variable));
            alone && !step.empty())
            client_.set({{policy::visit_variable, step}});
        if (!command.empty()) add_command(component, alone);
    }

    void receive(const policy::Broadcast& file) { job_.tasks.at(0).broadcast = file; }

    int run(const Options& first) {
        job_.environment = exported(caller_.request.environment, first.value("export").value_or("ALL"));
        if (first.has("jobid"))
            job_.placeholders.emplace_back("SLURM_SUBMIT_DIR");
        else
            job_.submit_directory = caller_.request.directory;
        client_.set({{policy::nodes_variable, nodes_of(caller_, first)}});
        submission_.attach_job(job_);
        client_.program.fds[STDIN_FILENO] = caller_.stdio[STDIN_FILENO].get();
        caller_.instruct({Instruction::Kind::relay});
        return submission_.run();
    }

private:
    // Slurm would name it after the entry.
    void name_step(const Options& options, const std::string& program) {
        const Option* name = options.find("job-name");
        if (program.empty() || (name != nullptr && !name->from_variable)) return;
        const bool names_job = name != nullptr && !options.has("jobid");
        submission_.name_component(names_job ? name->value.value_or("") : sys::leaf(program));
        if (name != nullptr) job_.placeholders.emplace_back("SLURM_JOB_NAME");
    }

    // The program of that option, for the entry to run. Slurm runs one that the user has typed, and that the
    // sandbox cannot change, since the sandbox may not have it.
    std::string program_of(const Options& options, std::string_view name) {
        const Option* option = options.find(name);
        if (option == nullptr || option->value.value_or("").empty() || sys::lower(*option->value) == "none")
            return {};
        if (!option->trusted || !option->names_file() ||
            caller_.typed_files().judge(*option->value, true, true).in_sandbox)
            return *option->value;
        client_.add({option->word()});
        return {};
    }

    // A plain file is opened by the stub, for srun. A pattern is returned, for the entry to open on each
    // node.
    std::string route(const Options& options, const std::string& stream) {
        const auto value = options.value(stream);
        if (!value) return {};
        const bool is_input = stream == "input";
        std::string pattern;
        std::string given = "all";
        if (const auto choice = task_choice(*value, options)) {
            given = *choice;
        } else if (slurm::pattern_uses(*value, "AabJjNnrSstux")) {
            const Submission::StreamFile file = submission_.file_for(options, stream, *value);
            if (is_input) given = "none";
            (file.for_slurm ? given : pattern) = file.pattern;
        } else {
            given =
                attach_file(slurm::expand_file_pattern(*value, {}), is_input ? O_RDONLY : O_WRONLY | O_CREAT);
        }
        client_.add({sys::cat("--", stream, "=", given)});
        return pattern;
    }

    [[nodiscard]] sys::Fd open(const std::string& path, int flags) const try {
        return caller_.open(path, flags);
    } catch (const sys::Error& error) {
        if (error.code() != ENOENT || flags == O_RDONLY || slurm_release(caller_) < 2302) throw;
        caller_.make_parents(path);
        return caller_.open(path, flags);
    }

    // srun shares one descriptor between the streams that have one name.
    std::string attach_file(const std::string& path, int flags) {
        std::string& attached = attached_[{path, flags}];
        try {
            if (attached.empty()) attached = client_.attach(open(path, flags));
        } catch (const sys::Error& error) {
            if (error.code() == 0) throw;
            throw SlurmError(sys::cat("srun: error: Could not open ", flags == O_RDONLY ? "stdin" : "stdout",
                                      " file: ", sys::describe_errno(error.code()), "\n"));
        }
        return attached;
    }

    void add_command(const Component& component, bool alone) {
        const sys::Strings entry{caller_.context.session.entry, "step",
                                 std::to_string(job_.tasks.size() - 1)};
        sys::Strings command = component.command;
        if (component.options.has("multi-prog")) {
            command[0] = client_.attach(
                sys::memory_file("programs", prefix_programs(caller_.read(command[0]), entry)));
            if (!alone)
                deny("--multi-prog is not allowed in a heterogeneous step; give each component its own "
                     "command");
            client_.add({"--multi-prog"});
        } else {
            client_.add(entry);
        }
        client_.add(command);
    }

    const Caller& caller_;
    Submission submission_;
    Client& client_;
    policy::Job job_;
    std::map<std::pair<std::string, int>, std::string> attached_;
};

} // namespace

int srun(const Caller& caller) {
    const std::vector<Component> components = components_of(caller);
    Step step(caller);
    for (const auto& component : components) step.add(component, components.size() == 1);
    return step.run(components[0].options);
}

int run_receivers(const Caller& caller, const policy::Broadcast& file) {
    const Component component = components_of(caller).at(0);
    Step step(caller);
    step.add(component, true);
    step.receive(file);
    return step.run(component.options);
}

} // namespace chaperon
