#include "sandbox/capture/job_nodes.hpp"

#include "slurm/node_list.hpp"

namespace sandbox {

JobNodes::JobNodes(std::string_view list) : names(slurm::expand_node_list(list)) {}

const std::set<sys::IpAddress>& JobNodes::addresses() {
    std::call_once(looked_up_, [this] {
        for (const auto& address : sys::own_addresses()) addresses_.insert(address);
        for (const auto& name : std::set(names.begin(), names.end()))
            for (const auto& address : sys::look_up(name)) addresses_.insert(address);
    });
    return addresses_;
}

} // namespace sandbox
