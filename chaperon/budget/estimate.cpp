#include "chaperon/budget/estimate.hpp"

#include "chaperon/failure.hpp"
#include "slurm/node_list.hpp"
#include "slurm/time.hpp"

namespace chaperon {
namespace {

// Options that --test-only does not get. They do not change a job's resources, and would hide the answer or
// delay it.
constexpr const char* ignored_in_trial =
    "array begin bell comment deadline dependency hold immediate "
    "interactive kill-command no-bell no-shell parsable pty quiet verbose wait";

struct Placement {
    unsigned long cpus = 0;
    std::string nodes, partition;
};

std::string word_after(const sys::Strings& words, std::string_view before) {
    std::string last;
    for (size_t i = 1; i < words.size(); ++i)
        if (words[i - 1] == before) last = words[i];
    return last;
}

unsigned long number_of(const Options& options, const char* name, unsigned long otherwise) {
    const auto text = options.value(name);
    // The end of a range, as in --nodes=2-8.
    const auto number = text ? sys::to_number(text->substr(text->find_last_of("-:") + 1)) : otherwise;
    if (!number || *number > INT32_MAX)
        deny_budget("--", name, "=", text.value_or(""),
                    " cannot be counted against the budget; give a plain number");
    return *number;
}

class Estimator {
public:
    Estimator(const Caller& caller, const Client& real)
        : caller_(caller), policy_(caller.context.session.policy), real_(real), ask_(asker_for(caller)) {}

    [[nodiscard]] Grant grant_for(const ComponentRequest& request) const {
        const Options& options = request.options;
        const auto array = options.value("array");
        Grant grant{array ? slurm::count_tasks(*array).value_or(0) : 1};
        if (grant.tasks == 0)
            deny_budget("--array=", array.value_or(""),
                        " cannot be counted against the budget; write it like 0-15:4,20%2");
        if (!policy_.list("slurm_accounts").empty())
            check_listed(policy_, "slurm_accounts",
                         options.has("account") ? options.value("account").value_or("") : default_account());
        const auto partitions = options.value("partition");
        if (partitions) check_listed(policy_, "slurm_partitions", *partitions);
        const auto time = options.value("time");
        if (time) check_time(policy_, seconds_in(*time));
        if (!counts_hours(policy_) && (time || policy_.amount("slurm_max_time") == 0) &&
            (partitions || policy_.list("slurm_partitions").empty()))
            return grant;

        for (const auto& placement : placements(request)) {
            check_listed(policy_, "slurm_partitions", placement.partition);
            const sys::Strings facts = sys::words(sys::replace_all(
                ask_({"scontrol", "--all", "--oneliner", "show", "partition", placement.partition}, {}), "=",
                " "));
            const unsigned long seconds = time ? seconds_in(*time) : default_time(facts);
            check_time(policy_, seconds);
            const unsigned long placed = std::max<size_t>(slurm::expand_node_list(placement.nodes).size(), 1);
            const unsigned long nodes = std::max(placed, number_of(options, "nodes", 1));
            grant.seconds = std::max(grant.seconds, seconds);
            grant.cpus = std::max(grant.cpus, (placement.cpus * nodes + placed - 1) / placed);
            grant.gpus = std::max(grant.gpus, gpus_for(options, placement, nodes,
                                                       word_after(facts, "OverSubscribe") == "EXCLUSIVE"));
        }
        return grant;
    }

private:
    [[nodiscard]] std::string default_account() const try {
        return std::string(sys::trim(ask_({"sacctmgr", "--noheader", "--parsable2", "show", "user",
                                           caller_.context.account.name, "format=DefaultAccount"},
                                          {})));
    } catch (const SlurmError&) {
        return {};
    }

    static unsigned long default_time(const sys::Strings& facts) {
        const auto usual = slurm::parse_time(word_after(facts, "DefaultTime"));
        return usual.value_or(slurm::parse_time(word_after(facts, "MaxTime")).value_or(0));
    }

    // salloc has no --test-only, so sbatch is asked for it.
    [[nodiscard]] Client::Output try_out(const ComponentRequest& request,
                                         const std::string& partition) const {
        const bool is_srun = caller_.request.command == "srun";
        Client trial(caller_, is_srun ? "srun" : "sbatch");
        trial.is_ours = true;
        for (const auto& [name, value] : real_.program.environment) {

            trial.set(
                {{name.starts_with("SALLOC_") ? "SBATCH_" + name.substr(std::string_view("SALLOC_").size())
                                              : name,
                  value}});
        }
        for (const auto& word : request.words)
            if (!sys::contains(sys::words(ignored_in_trial), word.substr(2, word.find('=') - 2)))
                trial.add({word});
        if (!partition.empty()) trial.add({"--partition=" + partition});
        trial.add({"--test-only", is_srun ? "/bin/false" : "--wrap=false"});
        return trial.capture();
    }

    // In each partition that it may go to.
    [[nodiscard]] std::vector<Placement> placements(const ComponentRequest& request) const {
        std::vector<Placement> found;
        Client::Output output;
        sys::Strings partitions = sys::split(request.options.value("partition").value_or(""), ',');
        if (partitions.empty()) partitions.emplace_back();
        for (const auto& partition : partitions) {
            output = try_out(request, partition);
            const sys::Strings words = sys::words(output.err);
            if (const auto cpus = sys::to_number(word_after(words, "using")); cpus && output.status == 0)
                found.push_back({*cpus, word_after(words, "nodes"), word_after(words, "partition")});
            else if (!partition.empty())
                found.push_back({0, "", partition}); // it may fit there later, and then has that time limit
        }
        if (std::ranges::none_of(found, &Placement::cpus)) throw SlurmError(output.err);
        return found;
    }

    [[nodiscard]] unsigned long gpus_for(const Options& options, const Placement& placement,
                                         unsigned long nodes, bool whole_nodes) const {
        if (policy_.amount("slurm_max_gpu_hours") == 0) return 0;
        const auto asked = [&](const char* name, const char* prefix) {
            unsigned long count = 0;
            for (const auto& item : sys::split(options.value(name).value_or(""), ','))
                count += slurm::count_gpus(prefix + item);
            return count;
        };
        unsigned long per_node = asked("gres", "") + asked("gpus-per-node", "gpu:");
        if (whole_nodes || options.has("exclusive") || options.has("gpus-per-socket"))
            for (const auto& line : sys::lines(ask_(
                     {"sinfo", "--all", "--noheader", "--Node", "--format=%G", "--nodes=" + placement.nodes},
                     {})))
                per_node = std::max(per_node, slurm::count_gpus(line));
        const unsigned long tasks =
            number_of(options, "ntasks", nodes * number_of(options, "ntasks-per-node", 1));
        const unsigned long sharers =
            number_of(options, "ntasks-per-gpu", number_of(options, "ntasks-per-tres", 0));
        const unsigned long shared = sharers == 0 ? 0 : tasks / sharers;
        return std::max({asked("gpus", "gpu:"), per_node * nodes, shared,
                         tasks * (asked("gpus-per-task", "gpu:") + asked("tres-per-task", ""))});
    }

    const Caller& caller_;
    const policy::Policy& policy_;
    const Client& real_;
    slurm::Ask ask_;
};

} // namespace

bool counts_hours(const policy::Policy& policy) {
    return policy.amount("slurm_max_cpu_hours") + policy.amount("slurm_max_gpu_hours") > 0;
}

void check_listed(const policy::Policy& policy, policy::Key key, const std::string& list) {
    const sys::Strings allowed = policy.texts(key);
    const bool any_case = key.name == "slurm_accounts";
    for (const auto& name : list.empty() ? sys::Strings{""} : sys::split(list, ',')) {
        const auto is_it = [&](const std::string& it) {
            return any_case ? sys::lower(it) == sys::lower(name) : it == name;
        };
        if (!allowed.empty() && std::ranges::none_of(allowed, is_it))
            deny_budget(policy::reason_of(key, policy.list(key)[0]), " does not allow ",
                        name.empty() ? "the default" : name, "; name one of ", sys::join(allowed, ", "));
    }
}

void check_time(const policy::Policy& policy, unsigned long seconds) {
    const auto most = static_cast<unsigned long>(policy.amount("slurm_max_time"));
    if (most > 0 && (seconds == 0 || seconds > most))
        deny_budget(policy::reason_of("slurm_max_time", policy.value("slurm_max_time")), " allows ",
                    slurm::format_time(most), ", and this job would have ",
                    seconds == 0 ? "no limit" : slurm::format_time(seconds), "; give it a shorter --time");
    if (seconds == 0 && counts_hours(policy))
        deny_budget("this job would have no time limit, so its hours cannot be reserved; give it a --time");
}

// Slurm keeps whole minutes.
unsigned long seconds_in(const std::string& time) {
    const auto seconds = slurm::parse_time(time);
    if (!seconds)
        deny_budget("\"", time,
                    "\" is no time that can be counted against the budget; write it like 1:30:00");
    return (*seconds + 59) / 60 * 60;
}

std::vector<Grant> estimate(const Caller& caller, const Client& real,
                            const std::vector<ComponentRequest>& requests) {
    const Estimator estimator(caller, real);
    std::vector<Grant> grants;
    grants.reserve(requests.size());
    for (const auto& [name, value] : real.program.environment)
        if (sys::includes(name, "_HET_GROUP_"))
            deny_budget("$", name, " cannot be counted against the budget; use an option");
    std::map<std::string, std::string> inherited; // Slurm carries these over to later components
    for (ComponentRequest request : requests) {
        for (const char* name : {"account", "qos", "reservation", "time"}) {
            if (const Option* own = request.options.find(name))
                inherited[name] = own->word();
            else if (inherited.contains(name))
                request.options.parse({request.words.emplace_back(inherited[name])});
        }
        grants.push_back(estimator.grant_for(request));
    }
    return grants;
}

} // namespace chaperon
