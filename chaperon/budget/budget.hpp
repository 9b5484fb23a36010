// The enforcement of a project's budgets, across all its sessions and jobs.
#pragma once

#include "chaperon/budget/estimate.hpp"

namespace chaperon {

bool has_budget(const policy::Policy& policy);
bool needs_ledger(const policy::Policy& policy);

// The project's ledger, up to date. Everyone else waits for as long as this lasts.
class OpenLedger {
public:
    explicit OpenLedger(const Caller& caller);

    // Asks Slurm, and saves what it says.
    void refresh();
    // Denies what does not fit besides what is used.
    void admit(const Usage& more) const;
    // The reservation does not expire while the returned descriptor is open.
    sys::Fd reserve(const std::string& name, const Grant& grant);
    void save() const;

    Ledger ledger;
    unsigned long now = 0;

private:
    const Caller& caller_;
    std::string name_;
    sys::Fd directory_, lock_;
};

// Calls SUBMIT, which runs REAL to submit the REQUESTS, if they fit the budgets. Returns what SUBMIT does.
int submit_within_budget(const Caller& caller, const Client& real,
                         const std::vector<ComponentRequest>& requests, const std::function<int()>& submit);

// For scontrol: runs ACT, which does VERB with the checked WORDS, within the budgets.
void change_within_budget(const Caller& caller, const std::string& verb, const sys::Strings& words,
                          const std::function<void()>& act);

} // namespace chaperon
