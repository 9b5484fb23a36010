// The estimate of what Slurm would grant a submission, made with --test-only before anything is submitted.
#pragma once

#include "chaperon/budget/ledger.hpp"
#include "chaperon/options/options.hpp"
#include "chaperon/request/client.hpp"

namespace chaperon {

// One component of a submission.
struct ComponentRequest {
    Options options;
    sys::Strings words; // that the real client gets for it
    std::string reservation;
};

// Denies a partition, account or time limit that the policy does not allow. REAL is the client that is to
// submit.
std::vector<Grant> estimate(const Caller& caller, const Client& real,
                            const std::vector<ComponentRequest>& requests);

// Each denies what the policy does not allow. A limit of 0 seconds is none.
void check_listed(const policy::Policy& policy, policy::Key key, const std::string& list);
void check_time(const policy::Policy& policy, unsigned long seconds);
unsigned long seconds_in(const std::string& time);

bool counts_hours(const policy::Policy& policy);

} // namespace chaperon
