#include "launcher/home.hpp"

#include "launcher/project_use.hpp"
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
    require_unused(prepared,
                   "it would lose its home, so end it first, as with `agent-sandbox stop --project .`");
    for (const auto& stores : prepared.plan.store.parents) {
        const std::string store = policy::store_in(stores, project);
        const sys::Fd directory = sys::try_open_exact(store);
        for (const char* name : {"home", "directories", "originals", "views"})
            if (directory && !sys::remove_tree(directory.get(), name))
                sys::fail("cannot remove all of ", store, "/", name,
                          "; something may still be writing there");
    }
}

} // namespace launcher
