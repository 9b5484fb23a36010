#include "chaperon/commands/submission.hpp"

#include "chaperon/commands/mail.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/request/cluster.hpp"
#include "policy/config/credentials.hpp"
#include "policy/model/variable_rules.hpp"
#include "policy/wire/saved_keys.hpp"
#include "policy/wire/ticket.hpp"
#include "slurm/file_pattern.hpp"
#include "sys/clock.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <fcntl.h>

namespace chaperon {
namespace {

Options no_options(const Caller& caller, bool trusted) {
    return Options(caller.request.command, caller.context.session.policy.texts("slurm_site_options"),
                   trusted);
}

// Signing costs a round trip to munged, and one ticket serves any number of jobs.
const std::string& recent_ticket(const Caller& caller) {
    const Context& context = caller.context;
    constexpr unsigned long lifetime = 60'000;
    static std::string ticket;
    static unsigned long issued = 0;
    if (const unsigned long now = sys::steady_milliseconds(); ticket.empty() || now > issued + lifetime) {
        policy::Session session = context.session;
        const auto save = [&] {
            session.saved_keys = policy::save_keys(context.secrets, session, context.account);
        };
        if (const std::string error = context.secrets.empty() ? "" : sys::error_of(save); !error.empty())
            caller.print_error(
                caller.message("warning", "the job cannot use the keys from the environment: " + error));
        ticket = policy::issue_ticket(session, context.site, context.account);
        issued = now;
    }
    return ticket;
}

// --export and --export-file can add variables to those that were filtered already.
void filter_like_launch(const Caller& caller, sys::Environment& environment) {
    const policy::Policy& policy = caller.context.session.policy;
    for (const auto& [name, value] : sys::Environment(environment)) {
        if (caller.variable(name) == value || !policy::rule_for_variable(policy, name, value).blocked ||
            name == "SLURM_EXPORT_ENV")
            continue;
        environment.erase(name);
        if (const auto list = environment.find("SLURM_EXPORT_ENV"); list != environment.end())
            list->second = sys::replace_all(list->second, sys::cat(name, "=", value), name);
        caller.print_error(
            caller.message("warning", "$" + name + " is left out; allowed_env_vars can let it in"));
    }
    if (const sys::Strings modules = policy.texts("sandbox_modules"); !modules.empty())
        environment[policy::modules_variable] = sys::join(modules, " ");
}

// The job entry knows the letters of the newest release.
std::string for_this_release(const Caller& caller, const std::string& pattern) {
    if (!slurm::pattern_uses(pattern, "brS")) return pattern;
    const unsigned long release = slurm_release(caller);
    if (release == 2511 && slurm::pattern_uses(pattern, "S"))
        sys::fail("%S cannot be used in ", pattern, ": Slurm 25.11 does not tell a job its SLUID; use %j");
    return slurm::fill_file_pattern(pattern, {}, slurm::letters_unknown_to(release));
}

// For a file outside the sandbox, whose name a script's directive must not choose.
void check_name_in_path(const Options& options, const std::string& pattern) {
    const auto name = options.value("job-name");
    if (!name || options.trusts("job-name") || !slurm::pattern_uses(pattern, "x")) return;
    if (slurm::pattern_uses(sys::parent(pattern), "x") || sys::includes(*name, '/') ||
        !slurm::pattern_uses(sys::leaf(pattern), "AJj"))
        deny("the directive --job-name=", *name, " is not allowed to choose where ", pattern,
             " leads; give the name on the command line, or put %j in the file's name");
}

// With no link on the way, apart from the file itself.
bool lies_in_writable_grant(const Caller& caller, const std::string& path) {
    const policy::Mount* mount = caller.context.layout.mount_of(path);
    return path == sys::tidy(path) && mount != nullptr && mount->kind == policy::Mount::Kind::writable &&
           mount->source == mount->path && caller.resolve(sys::parent(path)) == sys::parent(path);
}

// Whether the job will have the caller's own files in that private directory. A hand-typed command has none
// there.
bool job_shares(const Caller& caller, const policy::Mount& mount) {
    if (caller.context.by_hand) return false;
    const bool is_step = caller.request.command == "srun" && caller.context.shares_scratch &&
                         caller.variable("SLURM_JOB_ID") == caller.context.job;
    return mount.kind == policy::Mount::Kind::lasting ||
           (is_step && mount.kind == policy::Mount::Kind::scratch && !mount.source.empty());
}

} // namespace

Options ambient_options(const Caller& caller) {
    Options options = no_options(caller, caller.context.by_hand);
    options.read_variables(caller.request.environment);
    return options;
}

Options take_options(const Caller& caller, sys::Strings& words) {
    Options options = no_options(caller, caller.context.by_hand);
    words = options.parse(words);
    return options;
}

Options take_directives(const Caller& caller, sys::Strings& words) {
    Options options = no_options(caller, false);
    words = options.parse(words);
    return options;
}

bool take_separator(sys::Strings& words) {
    if (words.empty() || words[0] != separator) return false;
    words.erase(words.begin());
    return true;
}

Submission::Submission(const Caller& caller) : client(caller, caller.request.command), caller_(caller) {
    client.program.umask = caller.request.umask & 0777;
    client.program.soft_limits = caller.request.soft_limits;
    if (const std::string hosts = caller.variable("SLURM_HOSTFILE"); !hosts.empty())
        client.set({{"SLURM_HOSTFILE", attach_host_file(hosts, true)}});
}

std::string Submission::attach_host_file(const std::string& path, bool trusted) {
    // Slurm would take a name with a slash for yet another file, and read that outside. Comments go, because
    // it reads the end of a long one as a name.
    std::string content;
    for (const auto& line : sys::lines(caller_.read(path, trusted))) content += sys::before(line, '#') + "\n";
    if (sys::includes(content, '/'))
        deny(path, " is not allowed as a host file: it holds a slash; list only node names");
    return client.attach(sys::memory_file("hosts", content));
}

std::string Submission::directory_of(const Options& options) const {
    const auto chosen = options.value("chdir");
    std::string directory = sys::under(caller_.request.directory, chosen.value_or("."));
    directory = chosen ? caller_.resolve(directory) : sys::tidy(directory);
    const policy::Mount* mount = caller_.context.layout.mount_of(directory);
    if (directory != "/" && (mount == nullptr || (!mount->shows_host() && mount->path != directory &&
                                                  !job_shares(caller_, *mount))))
        deny(chosen ? "--chdir=" : "the working directory ", directory,
             " is not allowed: a job's sandbox will not have it; work under ",
             caller_.context.session.project);
    return directory;
}

Submission::StreamFile Submission::file_for(const Options& options, const std::string& stream,
                                            const std::string& given) const {
    const std::string pattern = for_this_release(caller_, given);
    const std::string name = options.value("job-name").value_or(default_name);
    // These two are filled in now, so that the path which is checked is the one that will be opened.
    const std::string path =
        sys::under(directory_of(options),
                   slurm::pattern_uses(pattern, "ux")
                       ? slurm::fill_file_pattern(pattern, {{'u', caller_.context.account.name}, {'x', name}})
                       : pattern);
    const bool is_log = stream != "input";
    if (sys::within(sys::tidy(path), "/dev")) return {pattern};
    // The usual log is not looked up, or NFS would call it missing for up to a minute after the job has made
    // it.
    if (is_log && lies_in_writable_grant(caller_, path)) return {pattern};
    if (options.trusts(stream) &&
        (pattern.starts_with('/') || !options.has("chdir") || options.trusts("chdir"))) {
        const TypedFiles::Place place = caller_.typed_files().judge(path, is_log, true);
        if (!place.in_sandbox) check_name_in_path(options, pattern);
        return {place.path == sys::tidy(path) && place.in_sandbox ? pattern : place.path, !place.in_sandbox};
    }
    // This check only gives an early error. The entry opens the file inside, where no path leads out.
    const policy::Mount* mount = is_log ? caller_.context.layout.mount_of(caller_.resolve(path)) : nullptr;
    if (is_log &&
        (mount == nullptr || (mount->kind != policy::Mount::Kind::writable && !job_shares(caller_, *mount))))
        deny("--", stream, "=", path, " is outside the writable paths; choose a file under ",
             caller_.context.session.project);
    return {pattern};
}

bool Submission::appends(const Options& options) const {
    const auto mode = options.value("open-mode");
    return mode ? sys::lower(*mode).starts_with('a') : caller_.context.site.appends_logs;
}

slurm::Tag Submission::add_component(const Options& options, const std::string& directory, slurm::Tag tag) {
    const policy::Session& session = caller_.context.session;
    if (const auto project = options.value("agent-sandbox");
        project && caller_.resolve(sys::under(caller_.request.directory, *project)) != session.project)
        deny("--agent-sandbox=", *project, " is not allowed: jobs keep this sandbox's project; leave it out");
    for (const auto& option : options.all()) {
        if (option.name == "mail-user" && !option.trusted)
            check_mail(session.policy, option.value.value_or(""));
        if (option.treatment == Treatment::passed && option.names_file())
            caller_.typed_files().check_program(option.value.value_or(""));
    }
    require_own_cluster(caller_, options);
    tag.project = caller_.context.project_hash;
    tag.session = session.id;
    tag.directory = directory;
    tag.comment = options.value("comment").value_or("");

    if (needs_ledger(session.policy) && !options.has("jobid")) tag.reservation = sys::random_token();

    if (!requests_.empty()) client.add({separator});
    const auto first = static_cast<long>(client.program.arguments.size());
    client.add({"--comment=" + slurm::write_tag(tag), sys::cat("--chdir=", slurm::given_directory)});
    if (!options.has("jobid") && !is_federated(caller_))
        client.add({"--cluster-constraint=" + slurm::write_tag(tag)});
    client.add(options.words());
    client.set(options.variables());
    for (const char* name : {"nodefile", "nodelist", "exclude"}) {
        const auto nodes = options.value(name);
        if (!nodes) continue;
        const bool is_file = name == std::string_view("nodefile") || sys::includes(*nodes, '/');
        client.add(
            {sys::cat("--", name, "=", is_file ? attach_host_file(*nodes, options.trusts(name)) : *nodes)});
    }
    requests_.push_back({options,
                         {client.program.arguments.begin() + first, client.program.arguments.end()},
                         tag.reservation});
    for (const auto& word : requests_.back().words) refuse_control_characters(word);
    for (const auto& entry : sys::to_entries(options.variables())) refuse_control_characters(entry);
    return tag;
}

void Submission::name_component(const std::string& name) {
    refuse_control_characters(name);
    client.add({"--job-name=" + name});
}

int Submission::run() {
    const auto all_have = [&](const char* name) {
        return std::ranges::all_of(requests_,
                                   [&](const ComponentRequest& it) { return it.options.has(name); });
    };
    if (!has_budget(caller_.context.session.policy) || all_have("jobid") || all_have("test-only"))
        return client.run();
    if (std::ranges::any_of(requests_, [](const ComponentRequest& it) { return it.options.has("jobid"); }))
        deny_budget("only some components have a --jobid, so the budget cannot tell what is new");
    return submit_within_budget(caller_, client, requests_, [&] { return client.run(); });
}

void Submission::attach_job(policy::Job job) {
    if (caller_.context.by_hand) filter_like_launch(caller_, job.environment);
    for (const auto& [name, value] : client.program.environment)
        if (!name.starts_with("SLURM_")) job.placeholders.push_back(name);
    sys::append(job.placeholders, {"SLURM_HOSTFILE", "SLURM_EXPORT_ENV"});
    for (const auto& name : caller_.context.own_variables)
        if (!caller_.request.environment.contains(name) && !name.starts_with("SANDBOX_") && name != "PATH")
            job.unset.push_back(name);
    // Slurm must see these to remove them. A list of numbers is safe to give the site's scripts.
    for (const char* name : policy::gpu_variables)
        if (const std::string value = sys::lookup(job.environment, name);
            !value.empty() && value.find_first_not_of("0123456789,") == std::string::npos) {
            client.set({{name, value}});
            job.forwarded.emplace_back(name);
        }
    job.submit_time = static_cast<unsigned long>(
        std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
    client.set(policy::job_to_variables(job));
    client.set({{may_exec ? policy::ticket_variable : policy::held_ticket_variable, recent_ticket(caller_)}});
    if (!may_exec)
        client.set(
            {{"LD_PRELOAD", client.attach(sys::open_file(host::own_program("last_exec.so"), O_RDONLY))}});
}

} // namespace chaperon
