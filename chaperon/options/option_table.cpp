#include "chaperon/options/option_table.hpp"

#include <array>
#include <map>

namespace chaperon {
namespace {

using enum Treatment;

// An option is NAME, then |ALIAS for each alias, then = or [=] if it takes a value, then /LETTERS.
struct Row {
    std::string_view commands;
    Treatment treatment;
    std::string_view options;
    std::string_view why = {};
};

constexpr const char* submitters = "sbatch srun salloc";
constexpr const char* other_clusters =
    "jobs and scopes are kept on this cluster only; launch the sandbox on the other one";

// clang-format off
constexpr auto rows = std::to_array<Row>({
    {submitters, passed,
     "account=/A acctg-freq= begin=/b consolidate-segments constraint=/C contiguous core-spec=/S cores-per-socket= "
     "cpu-freq= cpus-per-gpu= cpus-per-task=/c deadline= delay-boot= dependency=/d distribution=/m exclusive[=] "
     "extra-node-info=/B extra= gpu-bind= gpu-freq= gpus-per-node= gpus-per-socket= gpus-per-task= gpus=/G "
     "gres-flags= gres= hint= hold/H job-name=/J licenses=/L mail-type= mail-user= mcs-label= mem-bind= "
     "mem-per-cpu= mem-per-gpu= mem-update= mem= mincpus= network= nice[=] no-kill[=]/k nodes=/N ntasks-per-core= "
     "ntasks-per-gpu= ntasks-per-node|tasks-per-node= ntasks-per-socket= ntasks-per-tres= ntasks=/n "
     "oom-kill-step[=] overcommit/O oversubscribe/s partition=/p power= prefer= priority= profile= qos=/q quiet/Q "
     "reservation= resources= resv-ports[=] segment= signal= sockets-per-node= spread-job spread-segments stepmgr "
     "switches= thread-spec= threads-per-core= time-min= time=/t tmp= tres-bind= tres-per-task= use-min-nodes "
     "verbose/v wckey="},
    {submitters, handled, "agent-sandbox[=] chdir=/D comment= exclude=/x nodefile=/F nodelist=/w"},
    {submitters, help, "help/h usage version/V"},
    {submitters, denied, "bb= bbf=", "burst buffers copy files outside the sandbox; copy them in the job"},
    {submitters, denied, "container= container-id= container-type=",
     "Slurm would start the container outside the sandbox; run your program directly"},
    {submitters, denied, "uid= gid= context=", "jobs run as you, in your own context; leave it out"},
    {submitters, denied, "reboot", "it reboots nodes; leave it out"},
    {submitters, denied, "cluster-constraint=", other_clusters},
    {"sbatch srun", passed, "open-mode= parsable propagate[=] test-only"},
    {"sbatch srun", handled, "error=/e export= input=/i output=/o"},
    {"sbatch salloc", passed, "wait-all-nodes="},
    {"srun salloc", passed, "immediate[=]/I"},
    {"srun salloc", denied, "x11[=]", "it runs xauth outside the sandbox and exposes your display; write plots to files"},

    {"sbatch", passed, "array=/a batch= kill-on-invalid-dep= no-requeue requeue[=] wait/W"},
    {"sbatch", handled, "export-file= get-user-env[=] ignore-pbs wrap="},
    {"sbatch", denied, "external", "such a job runs outside Slurm and the sandbox; leave it out"},

    {"srun", passed,
     "accel-bind= compress[=] cpu-bind|cpu_bind= disable-status/X exact external-launcher[=] het-group|pack-group= "
     "ignore-signals= interactive jobid= kill-on-bad-exit[=]/K label/l mpi= msg-timeout= overlap[=] "
     "preserve-env/E pty[=] quit-on-interrupt relative=/r slurmd-debug= threads=/T treewidth= unbuffered/u "
     "wait-for-children wait=/W whole"},
    {"srun", handled, "bcast[=] bcast-exclude= multi-prog send-libs[=] task-epilog= task-prolog="},
    {"srun", denied, "prolog= epilog=",
     "Slurm would run that program outside the sandbox; run it before or after srun, or use --task-prolog"},
    {"srun", denied, "no-allocate/Z", "it bypasses the scheduler; leave it out"},
    {"srun", denied, "async", "the step would outlive its supervision; run srun in the background with &"},
    {"srun", denied, "debugger-test", "it stops tasks before they are confined; run a debugger as the command"},

    {"salloc", passed, "bell kill-command[=]/K no-bell no-shell"},
    {"salloc", denied, "get-user-env[=]", "it runs a login shell outside the sandbox; run bash -l as the command"},

    {"sbcast", handled,
     "compress[=]/C exclude= fanout|treewidth=/F force/f jobid=/j nodelist[=]/w preserve/p send-libs[=] size=/s "
     "timeout=/t verbose/v"},
    {"sbcast", help, "help usage version/V"},
    {"sbcast", denied, "no-allocation[=]/Z", "it writes on nodes where you have no job; leave it out"},

    {"sattach", passed, "error-filter= input-filter= label/l layout output-filter= pty quiet/Q verbose/v"},
    {"sattach", help, "help/h usage/u version/V"},
    {"sattach", denied, "debugger-test", "it lists processes outside the sandbox; leave it out"},

    // The options in #PBS and #BSUB lines. See foreign_directives.hpp.
    {"qsub", handled,
     "start_time=/a account=/A checkpoint=/c working_dir=/C chdir=/dw error=/e hold/h interactive/I join=/j "
     "array|job_array=/Jt keep=/k resource_list=/l mail_options=/m mail_user_list=/M job_name=/N out=/o priority=/p "
     "destination=/q rerunable=/r script_path=/S running_user=/u variable_list=/v all_env/V attributes=/W no_std/z"},
    {"bsub", handled,
     "cwd=/c error_file=/e job_name=/J hostname=/m memory_limit=/M tasks=/n output_file=/o queue_name=/q time=/W "
     "exclusive/x"},

    {"squeue", passed,
     "accounts=/AU all/a array/r array-unique expand-patterns hide licenses=/L local long/l me name=/n noconvert "
     "nodelist|node|nodes=/w noheader/h notme only-job-state partitions=/p priority/P qos=/q reservation=/R "
     "running-over= running-under= sort=/S start states=/t steps[=]/s users|user=/u verbose/v"},
    {"squeue", handled, "format=/o Format=/O iterate=/i jobs[=]/j"},
    {"squeue sinfo", help, "help helpFormat helpformat helpstate usage version/V"},

    {"scancel", passed,
     "account=/A batch/b ctld full/f hurry/H interactive/i me name|jobname=/n nodelist=/w partition=/p qos=/q quiet/Q "
     "reservation=/R signal=/s state=/t user=/u verbose/v wckey="},
    {"scancel", denied, "cron/c admin-comment=", "it is for scrontab's jobs and for admins; leave it out"},
    {"scancel", denied, "sibling=", other_clusters},
    {"scancel sdiag sprio sshare", help, "usage version/V"},
    {"scancel sprio sshare", help, "help"},

    {"scontrol", passed, "all/a details/d future/F hide local oneliner/o quiet/Q verbose/v"},
    {"scontrol", denied, "uid=/u", "jobs are changed as you; leave it out"},
    {"scontrol sacctmgr", help, "help|usage/h version/V"},

    {"sacct", passed,
     "accounts=/A array associations=/x constraints=/C duplicates/D endtime=/E flags=/F gid|group=/g local name= "
     "ncpus=/I nnodes=/i nodelist=/N partition=/r qos=/q reason=/R starttime=/S state=/s timelimit-max=/K "
     "timelimit-min=/k truncate/T use-local-uid wckeys=/W whole-hetjob[=]"},
    {"sacct", handled,
     "allocations/X batch-script/B brief/b delimiter= env-vars expand-patterns format|fields=/o jobs=/j long/l "
     "noconvert noheader/n parsable/p parsable2/P units= user|uid=/u verbose/v"},
    {"sacct", help, "help/h helpformat|help-fields/e helpreason helpstate usage/U version/V"},
    {"sacct", denied, "allusers/a", "other users' jobs are not shown; leave it out"},
    {"sacct", denied, "completion/c file=/f", "it reads files outside the sandbox; leave it out"},
    {"sacct", denied, "allclusters/L", other_clusters},

    {"sacctmgr", passed,
     "associations/s immediate/i json[=] noheader/n oneliner/o parsable/p parsable2/P quiet/Q readonly/r verbose/v yaml[=]"},

    {"sinfo", passed,
     "all/a dead/d exact/e format=/o Format=/O future/F hide iterate=/i json[=] list-reasons/R local long/l noconvert "
     "Node/N nodes=/n noheader/h partition=/p reservation/T responding/r sort=/S states=/t summarize/s verbose/v yaml[=]"},

    {"sstat", passed, "allsteps/a format|fields=/o noconvert noheader/n parsable/p parsable2/P pidformat/i verbose/v"},
    {"sstat", handled, "jobs=/j"},
    {"sstat", help, "help/h helpformat/e usage version/V"},

    {"sprio", passed, "format=/o local long/l noheader/h norm/n partition=/p sort=/S users|user=/u verbose/v weights/w"},
    {"sprio", handled, "jobs[=]/j"},
    {"sprio", help, "helpformat"},

    {"sshare", passed,
     "accounts=/A format=/o json[=] long/l noheader/n parsable/p parsable2/P partition/m users=/u Users/U verbose/v yaml[=]"},
    {"sshare", help, "helpformat/e"},
    {"sshare", denied, "all/a", "other users are not shown; leave it out"},

    {"sdiag", passed, "all/a no-trunc sort-by-id/i sort-by-time/t sort-by-time2/T"},
    {"sdiag", help, "help/h"},
    {"sdiag", denied, "reset/r", "it clears the site's counters; leave it out"},

    {"squeue scontrol sacct sdiag", handled, "json[=] yaml[=]"}, // see Query::client
    {"squeue scontrol sacct sinfo sprio", denied, "federation", other_clusters},
    {"squeue scontrol sprio", denied, "sibling|sib", other_clusters},
    {"sbatch srun salloc squeue scancel scontrol sacct sinfo sprio sshare sdiag", passed, "clusters|cluster=/M"}, // see cluster.hpp
    {"sbatch srun salloc squeue scancel scontrol sacct sacctmgr sinfo sstat sprio sshare sdiag sbcast sattach",
     denied, "autocomplete=",
     "it is for shell completion; use --help"},
});

// A variable is SUFFIX if the option is spelt alike, SUFFIX:OPTION if not, and SUFFIX: if it has no option.
struct VariableRow {
    std::string_view commands;
    std::string_view prefix; // empty for the command's own name
    std::string_view suffixes;
};

constexpr auto variable_rows = std::to_array<VariableRow>({
    {"sbatch salloc", "",
     "ACCOUNT ACCTG_FREQ BURST_BUFFER:bb CLUSTERS CLUSTER_CONSTRAINT CONSOLIDATE_SEGMENTS CONSTRAINT CORE_SPEC "
     "CPUS_PER_GPU CPU_FREQ_REQ:cpu-freq DEBUG:verbose DELAY_BOOT EXCLUSIVE GPUS GPUS_PER_NODE GPUS_PER_SOCKET "
     "GPUS_PER_TASK GPU_BIND GPU_FREQ GRES GRES_FLAGS HINT MEM_BIND MEM_PER_CPU MEM_PER_GPU MEM_PER_NODE:mem NETWORK "
     "NO_KILL OVERCOMMIT PARTITION POWER PROFILE QOS REQ_SWITCH:switches RESERVATION SIGNAL SPREAD_JOB SPREAD_SEGMENTS "
     "THREADS_PER_CORE THREAD_SPEC TIMELIMIT:time TRES_BIND TRES_PER_TASK USE_MIN_NODES WAIT_ALL_NODES WCKEY"},
    {submitters, "", "CONTAINER CONTAINER_ID CONTAINER_TYPE SEGMENT_SIZE:segment"},
    {submitters, "SLURM", "HINT EXIT_ERROR: EXIT_IMMEDIATE: DIST_PLANESIZE: UMASK:"},
    {"sbatch", "",
     "ARRAY_INX:array BATCH DISTRIBUTION ERROR EXPORT GET_USER_ENV IGNORE_PBS INPUT JOB_NAME NO_REQUEUE OPEN_MODE OUTPUT "
     "REQUEUE WAIT"},
    {"salloc", "", "BELL IMMEDIATE KILL_CMD:kill-command NO_BELL"},
    {"srun", "SLURM",
     "ACCOUNT ACCTG_FREQ BCAST BCAST_EXCLUDE BURST_BUFFER:bb CLUSTER_CONSTRAINT COMPRESS CONSOLIDATE_SEGMENTS CONSTRAINT "
     "CORE_SPEC CPUS_PER_GPU CPUS_PER_TASK CPU_BIND CPU_FREQ_REQ:cpu-freq DEBUG:verbose DELAY_BOOT DEPENDENCY "
     "DISABLE_STATUS DISTRIBUTION EPILOG EXACT EXCLUSIVE EXPORT_ENV:export EXTERNAL_LAUNCHER GPUS GPUS_PER_NODE "
     "GPUS_PER_SOCKET GPUS_PER_TASK GPU_BIND GPU_FREQ GRES GRES_FLAGS JOB_ID:jobid JOB_NAME JOB_NODELIST: "
     "JOB_NUM_NODES:nodes KILL_BAD_EXIT:kill-on-bad-exit LABELIO:label MEM_BIND MEM_PER_CPU MEM_PER_GPU MEM_PER_NODE:mem "
     "MPI_TYPE:mpi NCORES_PER_SOCKET:cores-per-socket NETWORK NO_KILL NPROCS:ntasks NSOCKETS_PER_NODE:sockets-per-node "
     "NTASKS NTASKS_PER_CORE NTASKS_PER_GPU NTASKS_PER_NODE NTASKS_PER_TRES OOM_KILL_STEP OPEN_MODE OVERCOMMIT OVERLAP "
     "PARTITION POWER PROFILE PROLOG QOS REMOTE_CWD:chdir REQ_SWITCH:switches RESERVATION RESV_PORTS SEND_LIBS SIGNAL "
     "SPREAD_JOB SPREAD_SEGMENTS SRUN_MULTI:multi-prog STDERRMODE:error STDINMODE:input STDOUTMODE:output TASK_EPILOG "
     "TASK_PROLOG THREADS THREADS_PER_CORE THREAD_SPEC TIMELIMIT:time TRES_BIND TRES_PER_TASK UNBUFFEREDIO:unbuffered "
     "USE_MIN_NODES WAIT WCKEY WORKING_DIR:chdir "
     "ARBITRARY_NODELIST: ARRAY_JOB_ID: ARRAY_TASK_ID: HET_SIZE: NNODES: NTASKS_PER_SOCKET: STEP_GRES: TASKS_PER_NODE:"},
    {"srun", "", "CPUS_PER_TASK ERROR EXPORT_ENV:export INPUT OUTPUT DEBUG:"},
    {"sbcast", "", "EXCLUDE FORCE PRESERVE SEND_LIBS"},
    {"sattach", "SLURM", "EXIT_ERROR:"},
    {"squeue", "",
     "ACCOUNT:accounts ALL ARRAY ARRAY_UNIQUE FEDERATION FORMAT2:Format FORMAT LICENSES LOCAL NAMES:name "
     "PARTITION:partitions PRIORITY QOS SIB:sibling SIBLING SORT STATES USERS"},
    {"scancel", "", "ACCOUNT BATCH CRON CTLD FULL HURRY INTERACTIVE NAME PARTITION QOS STATE USER VERBOSE WCKEY"},
    {"scontrol", "", "ALL FEDERATION FUTURE LOCAL SIB:sibling SIBLING"},
    {"scontrol", "SLURM", "JOB_NODELIST: NODELIST:"},
    {"sacct", "", "FEDERATION FORMAT LOCAL"},
    {"sinfo", "", "ALL FEDERATION FORMAT FUTURE LOCAL PARTITION SORT"},
    {"sprio", "", "FEDERATION FORMAT LOCAL SIBLING"},
    {"sbatch srun salloc squeue scancel scontrol sinfo sprio sdiag", "SLURM", "CLUSTERS"},
    {"squeue scontrol sacct sacctmgr sinfo sstat sdiag", "SLURM", "BITSTR_LEN: TIME_FORMAT:"},
});
// clang-format on

OptionSpec read_spec(std::string text, Treatment treatment, std::string_view why) {
    OptionSpec spec{{}, {}, OptionSpec::Value::none, treatment, why};
    if (const size_t slash = text.find('/'); slash != std::string::npos) {
        spec.letters = text.substr(slash + 1);
        text.resize(slash);
    }
    if (text.ends_with('=')) spec.value = OptionSpec::Value::required;
    if (text.ends_with("[=]")) spec.value = OptionSpec::Value::optional;
    spec.names = sys::split(text.substr(0, text.find_first_of("[=")), '|');
    return spec;
}

} // namespace

std::span<const OptionSpec> options_of(const std::string& command, const sys::Strings& site_options) {
    static std::map<std::pair<std::string, sys::Strings>, std::vector<OptionSpec>> known;
    std::vector<OptionSpec>& specs = known[{command, site_options}];
    if (!specs.empty()) return specs;
    for (const auto& row : rows)
        if (sys::is_one_of(command, row.commands))
            for (auto& text : sys::words(row.options))
                specs.push_back(read_spec(std::move(text), row.treatment, row.why));
    for (const auto& text : is_submitter(command) ? site_options : sys::Strings{}) {
        OptionSpec spec = read_spec(text, passed, {});
        const auto is_same = [&](const OptionSpec& it) { return sys::contains(it.names, spec.names[0]); };
        if (!spec.names.empty() && std::ranges::none_of(specs, is_same)) specs.push_back(std::move(spec));
    }
    return specs;
}

std::span<const std::pair<std::string, std::string>> variables_of(const std::string& command) {
    static std::map<std::string, std::vector<std::pair<std::string, std::string>>> known;
    auto& variables = known[command];
    if (!variables.empty()) return variables;
    const std::string own = sys::upper(command);
    for (const auto& row : variable_rows) {
        if (!sys::is_one_of(command, row.commands)) continue;
        for (const auto& text : sys::words(row.suffixes)) {
            const size_t colon = text.find(':');
            variables.emplace_back((row.prefix.empty() ? own : std::string(row.prefix)) + "_" +
                                       text.substr(0, colon),
                                   colon == std::string::npos ? sys::replace_all(sys::lower(text), "_", "-")
                                                              : text.substr(colon + 1));
        }
    }
    return variables;
}

bool is_submitter(std::string_view command) { return sys::is_one_of(command, submitters); }

} // namespace chaperon
