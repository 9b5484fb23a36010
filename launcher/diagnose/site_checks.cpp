// The part of `verify --slurm` that compares jobs from a sandbox with plain ones. A plain job works in "/"
// and runs only the system's programs, since an agent may be working in the project.
#include "host/this_host.hpp"
#include "launcher/diagnose/findings.hpp"
#include "policy/config/slurm_clients.hpp"
#include "policy/model/variable_rules.hpp"
#include "slurm/site.hpp"
#include "sys/background_command.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace launcher {
namespace {

// What a site's wrapper or job_submit script may change, and what we must show as it was submitted.
constexpr const char* job_fields =
    "Account:,Partition:,QOS:,TimeLimit:,Nice:,Feature:,MinMemory:,NumCPUs:,WCKey:,Comment:";

// Each prints lines that must be the same inside and outside. $O has the options of every job.
constexpr const char* held_job =
    R"sh(id=$(sbatch $O --parsable --hold --comment=c --output=/dev/null --wrap=true) || exit
id=$(echo "$id" | grep -o '^[0-9][0-9]*' | tail -n 1); [ "$id" ] || exit; trap 'scancel $id' EXIT
squeue -h -j $id -O "$(echo $FIELDS | sed 's/:/:|/g')" && scontrol show job $id | sed -n 's/^ *\(StdOut\|StdIn\|Command\)=/\1 /p')sh";
constexpr const char* own_cluster =
    R"(squeue -h -M $CLUSTER -n $NAME-none && SLURM_CLUSTERS=$CLUSTER sinfo -h -o %R)";
// What a TaskProlog prints comes before the job's own output.
constexpr const char* variables = R"(all=$(TMPDIR=/var/tmp srun --quiet $O /bin/sh -c \
'echo; /usr/bin/env -0 | sed -z "s/$SLURM_JOB_ID/JOB/g" | base64 -w 0') && echo "$all" | tail -n 1 | base64 -d)";
constexpr const char* pmix =
    R"(all=$(srun --quiet $O --mpi=pmix /bin/sh -c 'echo; for d in $PMIX_SERVER_TMPDIR \
/tmp/spmix_appdir_$(id -u)_$SLURM_JOB_ID.0 /tmp/spmix_appdir_$SLURM_JOB_ID.0; do [ -w $d ] && printf "writable "; done; echo .') && echo "$all" | tail -n 1)";

// The same script, started inside and outside.
struct Comparison {
    Comparison(const SiteCheck& check, const sys::Environment& environment, const char* script)
        : inside(sys::concat(check.launcher, {"/bin/sh", "-c", script}), environment),
          outside({"/usr/bin/env", "--chdir=/", "/bin/sh", "-c", script}, environment) {}

    sys::BackgroundCommand inside, outside;
};

using Difference = std::function<std::string(const std::string& inside, const std::string& outside)>;

std::string first_difference(const std::string& inside, const std::string& outside) {
    return inside == outside ? ""
                             : sys::cat("inside: ", sys::trim(inside), "; outside: ", sys::trim(outside));
}

// The names of the variables that the site changes in a plain job, and that a sandbox's lacks or has
// unchanged. A value may hold a random part, so only that of TMPDIR is shown.
std::string lost_variables(const policy::Policy& policy, sys::Environment before,
                           const std::string& inside_text, const std::string& outside_text) {
    const sys::Environment inside = sys::parse_environment(inside_text);
    sys::Environment outside = sys::parse_environment(outside_text);
    before["TMPDIR"] = "/var/tmp";
    sys::Strings lost;
    for (const auto& variable : before) outside.emplace(variable.first, "");
    for (const auto& [name, value] : outside) {
        const std::string was = sys::lookup(before, name);
        const std::string is = sys::lookup(inside, name);
        if (value == was || name.starts_with("SLURM") || sys::is_one_of(name, "PWD OLDPWD SHLVL _") ||
            policy::rule_for_variable(policy, name, value).blocked)
            continue;
        if (name == "TMPDIR" && sys::parent(is) != sys::parent(value))
            lost.push_back(sys::cat("TMPDIR, since ", value, " is not writable inside"));
        else if (value.empty() ? !is.empty() : is == was)
            lost.push_back(name);
    }
    return lost.empty() ? "" : "not so for " + sys::join(lost, ", ");
}

Finding judge(const SiteCheck& check, const char* claim, Comparison& comparison,
              const Difference& difference) {
    if (!comparison.outside.succeeds(verify_timeout, check.interruption))
        return {"site", Verdict::untested, claim, "it fails without a sandbox too"};
    if (!comparison.inside.succeeds(verify_timeout, check.interruption))
        return {"site", Verdict::failed, claim, comparison.inside.error_text()};
    const std::string text = difference(comparison.inside.output(), comparison.outside.output());
    return {"site", text.empty() ? Verdict::works : Verdict::failed, claim, text};
}

} // namespace

Findings check_site(const SiteCheck& check) {
    sys::Environment environment = sys::current_environment();
    environment["PATH"] = policy::client_search_path(check.session) + ":/usr/bin:/bin";
    environment["O"] = "--time=2 --job-name=" + check.job_name;
    environment["NAME"] = check.job_name;
    environment["FIELDS"] = job_fields;
    environment["CLUSTER"] = slurm::inspect_site(host::ThisHost(), check.session.slurm_programs).cluster;
    Comparison job(check, environment, held_job);
    Comparison cluster(check, environment, own_cluster);
    Comparison prolog(check, environment, variables);
    Comparison mpi(check, environment, pmix);
    return {judge(check, "A job is in scope, and has the site's options", job, first_difference),
            judge(check, "--clusters can name this cluster", cluster, first_difference),
            judge(check, "What the site exports or unsets holds in a job", prolog,
                  std::bind_front(lost_variables, check.session.policy, environment)),
            judge(check, "PMIx's directories are writable in a job", mpi, first_difference)};
}

} // namespace launcher
