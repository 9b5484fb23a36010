#include "chaperon/request/cluster.hpp"

#include "chaperon/failure.hpp"
#include "chaperon/request/client.hpp"

#include <unistd.h>

namespace chaperon {
namespace {

// A configless host may keep no slurm.conf.
std::string cluster_name(const Caller& caller) {
    if (!caller.context.site.cluster.empty()) return caller.context.site.cluster;
    for (const auto& line : sys::lines(asker_for(caller)({"scontrol", "show", "config"}, {})))
        if (const sys::Strings words = sys::words(line); words.size() == 3 && words[0] == "ClusterName")
            return sys::lower(words[2]);
    return {};
}

// The parts of WORD that look like a SLUID: an s, and 13 digits in base 32, of which the first is at most F.
sys::Strings sluids_in(const std::string& word) {
    constexpr size_t size = 14;
    const auto is_digit = [](unsigned char c) { return std::isalnum(c) != 0; };
    sys::Strings found;
    for (size_t end = size; end <= word.size(); ++end)
        if (const std::string_view part = std::string_view(word).substr(end - size, size);
            (part[0] == 's' || part[0] == 'S') && std::isxdigit(static_cast<unsigned char>(part[1])) != 0 &&
            std::ranges::all_of(part, is_digit) && (end == word.size() || !is_digit(word[end])))
            found.emplace_back(part);
    return found;
}

// Rows of a job's number and its SLUID. Accounting also knows those of a job's earlier runs, which only sacct
// may take for the job.
std::vector<sys::Strings> numbers_of(const Caller& caller, const sys::Strings& sluids) {
    const std::string user = sys::cat(caller.context.account.uid);
    if (caller.request.command != "sacct") return slurm::queue_rows(asker_for(caller), user, "JobID SLUID");
    const std::string mark = slurm::fresh_mark();
    Client client(caller, "sacct", slurm::sacct_row_options(mark, user, "JobIDRaw,SLUID"));
    client.add({"--jobs=" + sys::join(sluids, ",")});
    return slurm::rows_of(client.capture().out, mark, 2);
}

} // namespace

void require_own_cluster(const Caller& caller, const Options& options) {
    for (const auto& option : options.all()) {
        if (option.name != "clusters" || option.trusted) continue;
        const std::string own = cluster_name(caller);
        const sys::Strings names = sys::split(sys::lower(option.value.value_or("")), ',');
        // Slurm takes an empty list for every cluster.
        if (names.empty() || own.empty() || std::ranges::count(names, own) != std::ssize(names))
            deny(option.from_variable ? "the variable for " : "", option.word(),
                 " is not allowed: jobs and scopes are kept on this cluster, ", own,
                 ", only; launch the sandbox on the other one");
    }
}

unsigned long slurm_release(const Caller& caller) {
    static const unsigned long release = [&] {
        const sys::Strings words = sys::words(asker_for(caller)({"scontrol", "--version"}, {}));
        const sys::Strings parts = sys::split(words.empty() ? "" : words.back(), '.');
        return parts.size() < 2 ? 0 : sys::to_number(parts[0] + parts[1]).value_or(0);
    }();
    return release;
}

sys::Strings without_sluids(const Caller& caller, sys::Strings arguments) {
    sys::Strings sluids;
    for (const auto& argument : arguments) sys::append(sluids, sluids_in(argument));
    if (sluids.empty() || slurm_release(caller) < 2605) return arguments;
    for (const auto& row : numbers_of(caller, sluids))
        for (const auto& sluid : sluids)
            if (sys::lower(sluid) == sys::lower(row[1]))
                for (auto& argument : arguments)
                    argument = sys::replace_all(argument, sluid, sys::trim(row[0]));
    return arguments;
}

bool is_federated(const Caller& caller) {
    const sys::Fd& known = caller.context.federation;
    if (!caller.context.site.may_federate) return false;
    if (sys::content_of(known).empty()) {
        Client client(caller, "scontrol", {"show", "federation"});
        client.is_ours = true;
        const Client::Output output = client.capture();
        if (output.status != 0) return false; // the submission will fail in its own words
        [[maybe_unused]] const auto written =
            pwrite(known.get(), sys::trim(output.out).empty() ? "n" : "y", 1, 0);
    }
    return sys::content_of(known) == "y";
}

} // namespace chaperon
