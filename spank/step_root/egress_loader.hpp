// The loading of the BPF egress programs, as root. A build without libbpf has egress_absent.cpp instead.
#pragma once

#include "policy/network/egress.h"
#include "sys/bpf.hpp"

#include <functional>

namespace spank {

struct EgressMaps {
    sys::Fd verdicts, ports, flows;
    sys::Fd reports; // none before Linux 5.8
};

struct Egress {
    // Whoever has these can attach them to any cgroup, so only root keeps them.
    std::vector<sys::CgroupProgram> programs;
    EgressMaps maps;
};

// As root. It is empty if this kernel or build cannot.
Egress load_egress();

// Returns a function that takes one report from the RING, if there is one, and passes it to REPORT.
std::function<void()> report_reader(int ring, std::function<void(const egress_report&)> report);

} // namespace spank
