// The files that a job's tasks need besides the policy's grants: Slurm's, the site's and our own.
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Kind = Mount::Kind;

// Those that Slurm's MPI plugins make for one step: two for PMIx, and one for Cray's PALS.
sys::Strings mpi_directories(const host::Host& host, const slurm::Site& site, const std::string& step) {
    return {sys::cat(site.spool, "/pmix.", step), sys::cat(site.spool, "/mpi_cray_shasta/", step),
            sys::cat(site.temporary, "/spmix_appdir_", host.account.uid, "_", step),
            sys::cat(site.temporary, "/spmix_appdir_", step)};
}

// The pipes of NVIDIA's Multi-Process Service, if root runs it. A job may have chosen the variable.
std::string mps_directory(const host::Host& host) {
    std::string directory = sys::lookup(host.environment, "CUDA_MPS_PIPE_DIRECTORY");
    if (!directory.starts_with('/')) directory = "/tmp/nvidia-mps";
    const host::Route control = host.resolve(directory + "/control");
    const auto is_root_owned = [&](const std::string& path) { return host.inspect(path).owner == 0; };
    return control.type == host::FileType::other && std::ranges::all_of(control.steps, is_root_owned) &&
                   host.resolve(directory + "/nvidia-cuda-mps-control.pid").exists()
               ? directory
               : "";
}

bool has_number(std::string text, const std::string& number) {
    std::ranges::replace_if(text, [](char c) { return c < '0' || c > '9'; }, ' ');
    return sys::is_one_of(number, text);
}

} // namespace

// A directory counts as the job's own only if its path has the job's id. So a variable can never open the
// user's whole scratch space, or anything that another job uses.
void add_node_scratch(Planning& planning, const PlanInputs& inputs) {
    auto& [session, host, plan, table, homes] = planning;
    const std::string job =
        inputs.step.empty() ? sys::lookup(host.environment, "SLURM_JOB_ID") : sys::before(inputs.step, '.');
    if (!sys::to_number(job)) return;
    for (const auto& name : session.policy.list("node_scratch")) {
        const std::string path = sys::lookup(
            inputs.site_variables.contains(name.text) ? inputs.site_variables : host.environment, name.text);
        if (!path.starts_with('/')) continue;
        const host::Route route = host.resolve(path);
        if (route.is_directory() && has_number(route.path, job) &&
            (route.owner == host.account.uid || route.owner == 0) && host.can_write(route.path) &&
            !sys::within_any(route.path, homes) && !host::is_system_directory(route.path) &&
            !may_be_redirected(planning, route))
            table.put(route, Kind::writable, reason_of("node_scratch", name).for_entry(name.text));
    }
}

void add_job_files(Planning& planning, const PlanInputs& inputs, const slurm::Site& site) {
    const host::Host& host = planning.host;
    const auto add = [&](const std::string& path, Kind kind) {
        if (path.empty()) return;
        const host::Route route = host.resolve(path);
        if (route.exists() && !host::is_reserved(route.path)) planning.table.put(route, kind, "the job");
    };
    for (const auto& path : inputs.readable) add(path, Kind::read_only);
    for (const auto& path : inputs.writable) add(path, Kind::writable);
    if (inputs.step.empty()) return;
    add(site.task_prolog, Kind::read_only);
    add(mps_directory(host), Kind::writable);
    // Another user could have made one in /tmp first, or a link in its place.
    for (const auto& path : mpi_directories(host, site, inputs.step))
        if (const host::Entry entry =
                host.inspect(sys::under(host.resolve(sys::parent(path)).path, sys::leaf(path)));
            entry.type == host::FileType::directory && (entry.owner == host.account.uid || entry.owner == 0))
            add(path, Kind::writable);
}

} // namespace policy
