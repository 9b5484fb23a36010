#include "chaperon/commands/job_update.hpp"

#include "chaperon/commands/mail.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/options/keywords.hpp"
#include "sys/directory.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace chaperon {
namespace {

// None of these names a file, a program or another user.
constexpr const char* keys =
    "Job[Id] JobN[ame] Name Com[ment] Acc[ount] ArrayT[askThrottle] Cont[iguous] CoreS[pec] CPUsPerTa[sk] "
    "CpusPerTr[es] Dea[dline] Dep[endency] El[igibleTime] En[dTime] Exc[NodeList] Extra F[eatures] Gr[es] "
    "L[icenses] MailT[ype] MailU[ser] MemP[erTres] MinC[PUsNode] MinMemoryC[PU] MinMemoryN[ode] "
    "MinT[mpDiskNode] Ni[ce] NodeL[ist] NumC[PUs] NumN[odes] NumT[asks] Ov[erSubscribe] Pa[rtition] "
    "Pre[fer] Pri[ority] Q[OS] ReqC[ores] ReqNodeL[ist] ReqNodes ReqP[rocs] ReqS[ockets] ReqT[hreads] "
    "Requ[eue] Res[ervationName] ResetA[ccrueTime] Sh[ared] Sta[rtTime] Sw[itches] Ta[sksPerNode] "
    "Th[readSpec] TimeL[imit] TimeM[in] TresB[ind] TresF[req] TresPerJ[ob] TresPerN[ode] TresPerS[ocket] "
    "TresPerT[ask] wait-[for-switch] WC[Key]";

struct Change {
    std::string key;
    std::string sign; // as in TimeLimit+=5
    std::optional<std::string> value;
};

std::vector<Change> read_changes(const sys::Strings& words) {
    std::vector<Change> changes;
    for (auto word = words.begin(); word != words.end(); ++word) {
        const size_t equals = word->find('=');
        std::string name = word->substr(0, equals);
        std::string sign;
        if (name.ends_with('+') || name.ends_with('-')) {
            sign = name.back();
            name.pop_back();
        }
        const auto key = match_keyword(name, keys);
        if (!key)
            deny("scontrol update ", name,
                 " is not allowed: only a job's resources, times, name and comment can change; submit it "
                 "anew");
        Change& change = changes.emplace_back(Change{*key, sign, std::nullopt});
        if (equals != std::string::npos)
            change.value = word->substr(equals + 1);
        else if (key != "Nice" && key != "ResetAccrueTime" && word + 1 != words.end())
            change.value = *++word;
    }
    return changes;
}

std::string retag(const Scope& scope, const std::string& list, const std::string& comment) {
    if (split_references(list).size() != 1) sys::fail("change the comment of one job at a time");
    const KnownJob* job = scope.find(job_of(list));
    if (job == nullptr || !job->tag) return "";
    slurm::Tag tag = *job->tag;
    tag.comment = comment;
    return slurm::write_tag(tag);
}

// Where the real scontrol works, out of every sandbox's sight.
class WorkingDirectory {
public:
    explicit WorkingDirectory(const policy::Session& session)
        : path(sys::under(session.jobs_directory(), sys::random_token())) {
        sys::make_directories(path, 0700);
    }
    WorkingDirectory(const WorkingDirectory&) = delete;
    WorkingDirectory& operator=(const WorkingDirectory&) = delete;
    ~WorkingDirectory() { sys::remove_tree(AT_FDCWD, path); }

    std::string path;
};

} // namespace

void require_tagged(const Scope& scope, const std::string& list, const std::string& action) {
    for (const auto& reference : split_references(list))
        if (const KnownJob* job = scope.find(job_of(reference)); job != nullptr && !job->tag)
            deny("scontrol ", action, " is not allowed for job ", reference,
                 ": it was submitted outside the sandbox; submit one from here");
}

sys::Strings check_update(const Caller& caller, Scope& scope, const sys::Strings& words) {
    const std::vector<Change> changes = read_changes(words);
    if (std::ranges::count(changes, "JobId", &Change::key) != 1)
        deny("scontrol update is not allowed without one JobId=: only your jobs can be changed, by id");
    const std::string list = std::ranges::find(changes, "JobId", &Change::key)->value.value_or("");
    sys::Strings checked{"JobId=" + scope.require(caller, list)};
    require_tagged(scope, list, "update");
    for (auto [key, sign, value] : changes) {
        if (key == "Comment") value = retag(scope, list, value.value_or(""));
        refuse_control_characters(value.value_or(""));
        if (key == "MailUser") check_mail(caller.context.session.policy, value.value_or(""));
        // A word without = would take the next one for its value.
        if (key == "Nice" && !value) value = "100";
        if (key != "JobId") checked.push_back(sys::cat(key, sign, "=", value.value_or("")));
    }
    return checked;
}

Client::Output run_update(const Caller& caller, Client& client, const sys::Strings& checked) {
    const auto resizes = [](const std::string& word) {
        return sys::is_one_of(sys::before(word, '='), "NodeList NumNodes ReqNodeList ReqNodes");
    };
    if (caller.variable("SLURM_JOBID").empty() || std::ranges::none_of(checked, resizes))
        return client.capture();
    // scontrol only asks whether each is set.
    for (const auto& name : sys::words(
             "SLURM_JOBID SLURM_NNODES SLURM_JOB_NUM_NODES SLURM_JOB_CPUS_PER_NODE SLURM_TASKS_PER_NODE"))
        if (caller.request.environment.contains(name)) client.set({{name, "1"}});
    const WorkingDirectory directory(caller.context.session);
    client.program.directory = directory.path;
    Client::Output output = client.capture();
    for (const auto& name : sys::list_directory(directory.path))
        caller.write_program(name, sys::read_file(sys::under(directory.path, name)));
    return output;
}

} // namespace chaperon
