#include "launcher/home.hpp"

#include "host/project_servers.hpp"
#include "policy/model/store.hpp"
#include "sys/directory.hpp"
#include "sys/json_text.hpp"

#include <nlohmann/json.hpp>

namespace launcher {

std::string show_home(const Prepared& prepared, bool json) {
    const policy::Store& store = prepared.plan.store;
    if (store.directory.empty())
        sys::fail(policy::store_base(prepared.session), " cannot be written; set homes_dir to another place");
    const std::string home = policy::home_in(store.directory);
    sys::open_private_directory(store.parents.at(0));
    sys::make_exact(home);
    return json ? sys::to_text({{"project", prepared.session.project}, {"home", home}}, 2) : home + "\n";
}

void reset_home(const Prepared& prepared) {
    const std::string& project = prepared.session.project;
    if (!host::project_processes(project).empty())
        sys::fail(
            "a sandbox of ", project,
            " is running, and would lose its home; end it first, as with: agent-sandbox stop --project ",
            sys::shell_quote(project));
    for (const auto& stores : prepared.plan.store.parents) {
        const std::string store = policy::store_in(stores, project);
        if (const sys::Fd above = sys::try_open_exact(sys::parent(store));
            above && !sys::remove_tree(above.get(), sys::leaf(store)))
            sys::fail("cannot remove all of ", store, "; a job may still be writing there");
    }
}

} // namespace launcher
