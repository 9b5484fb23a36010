#include "policy/model/syscalls.hpp"

#include "sys/error.hpp"

namespace policy {

sys::Strings plan_syscalls(const Policy& policy, sys::Strings& warnings) {
    sys::Strings liftable;
    sys::Strings denied;
    for (const auto& denial : built_in_denials) {
        sys::append(denied, sys::words(denial.syscalls));
        if (!denial.essential) sys::append(liftable, sys::words(denial.syscalls));
    }
    for (const auto& value : policy.list("allowed_syscalls")) {
        if (sys::contains(liftable, value.text))
            std::erase(denied, value.text);
        else
            warnings.push_back(
                sys::cat(value.text, " in ", reason_of("allowed_syscalls", value), " is ignored: ",
                         sys::contains(denied, value.text) ? "the sandbox depends on its denial"
                                                           : "it is not a built-in denial"));
    }
    // MPI libraries use userfaultfd for faults in user mode only, which cannot pause the kernel.
    if (!sys::contains(policy.texts("blocked_syscalls"), "userfaultfd"))
        std::ranges::replace(denied, "userfaultfd", "userfaultfd/kernel");
    if (!sys::contains(policy.texts("blocked_syscalls"), "personality"))
        std::ranges::replace(denied, "personality", "personality/unsafe");
    for (const auto& name : policy.texts("blocked_syscalls"))
        if (!sys::contains(denied, name)) denied.push_back(name);
    return denied;
}

} // namespace policy
