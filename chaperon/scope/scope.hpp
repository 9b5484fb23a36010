// A Scope is the set of jobs that a sandbox may see and act on.
#pragma once

#include "chaperon/options/options.hpp"
#include "chaperon/request/client.hpp"
#include "sys/error.hpp"

namespace chaperon {

// Whether slurm_scope covers that job of the user's.
bool covers(const Context& context, const KnownJob& job);

// The message is the text that names no job.
struct InvalidReference : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// The job that REFERENCE names, as in 12, 12.0, 12+1 or 12_[1-3,5]. None if it is anything else.
std::optional<unsigned long> job_of(std::string_view reference);
// Splits at the commas that are not in brackets.
sys::Strings split_references(std::string_view list);

// The ids just below this one are valid, and no job gets them. MaxJobId is at most 26 bits. The bits above
// those name a cluster in a federation, and these name the 31st.
inline constexpr unsigned long last_id = INT32_MAX - 1;
// Whether it is an id that Scope::select puts in place of a job which is out of scope.
bool is_dummy_id(unsigned long id);

class Scope {
public:
    // Keeps those of the user's JOBS that slurm_scope covers.
    Scope(const Context& context, const std::vector<KnownJob>& jobs);
    // The jobs that the controller knows.
    static Scope of_queue(const Caller& caller);
    // Runs BODY with those, and returns its wait status. If the controller does not answer, BODY runs with an
    // empty scope, to fail in its own command's words.
    static int with_queue(const Caller& caller, const std::function<int(Scope&)>& body);
    // Only the jobs that LIST names, if all are known already.
    static std::optional<Scope> of_known(const Caller& caller, const std::string& list);
    // Like with_queue, for a BODY that needs no other jobs than those.
    static int with_jobs(const Caller& caller, const std::string& list,
                         const std::function<int(Scope&)>& body);
    // The jobs that sacct finds with these options.
    static Scope of_accounting(const Caller& caller, const Options& options,
                               const std::optional<std::string>& list);

    // Null if the job is not in scope.
    [[nodiscard]] const KnownJob* find(std::optional<unsigned long> id) const;

    // Whether it has too many jobs to name them all to a client. An argument's size is limited, and the
    // clients compare each job with each name.
    [[nodiscard]] bool is_large() const { return leaders_.size() > 1000; }
    [[nodiscard]] sys::Strings unfinished() const;
    // Those in LIST, for later requests.
    void remember(const Caller& caller, const std::string& list) const;

    // A value for --jobs: the references in LIST, or else every job. To Slurm, an empty list would mean all
    // jobs. So one that is out of scope is replaced by a dummy id, which Slurm reports as unknown.
    std::string select(const std::optional<std::string>& list);
    // For commands that act on jobs: like select, but denies a job that exists and is out of scope.
    std::string require(const Caller& caller, const std::string& list);

    // Prints a client's output, with the caller's own ids in place of the dummy ones. Returns its wait
    // status.
    [[nodiscard]] int deliver(const Caller& caller, const Client::Output& output) const;

private:
    [[nodiscard]] bool includes(const std::string& reference, unsigned long id) const;
    std::map<unsigned long, KnownJob> jobs_;
    std::map<unsigned long, unsigned long> leaders_;
    std::map<std::string, std::string> dummies_;
    bool lacks_queue_ = false;
};

} // namespace chaperon
