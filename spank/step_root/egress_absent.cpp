// For -Dbpf=disabled. With no programs, jobs get the broker.
#include "spank/step_root/egress_loader.hpp"
#include "sys/error.hpp"

namespace spank {

Egress load_egress() { return {}; }

// NOLINTNEXTLINE(performance-unnecessary-value-param)
std::function<void()> report_reader(int /*ring*/, std::function<void(const egress_report&)> /*report*/) {
    sys::fail("this build has no BPF programs");
}

} // namespace spank
