#include "policy/config/project_choice.hpp"

#include "policy/model/store.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

// DIRECTORY and those above it, as far as they could be projects.
sys::Strings way_up(const Session& session, const host::Host& host, std::string directory) {
    const sys::Strings homes{host.resolve(session.home).path, host.resolve(host.account.home).path};
    const auto lies_below = [&](const std::string& home) { return sys::within(home, directory); };
    sys::Strings way;
    for (; !host::is_system_directory(directory) && std::ranges::none_of(homes, lies_below);
         directory = sys::parent(directory))
        way.push_back(directory);
    return way;
}

// Like git, this trusts only a repository that is the user's own.
bool is_own_repository(const host::Host& host, const std::string& top) {
    const host::Entry git = host.inspect(top + "/.git");
    return git.owner == host.account.uid && host.can_write(top) &&
           (git.type == host::FileType::file || host.try_resolve(top + "/.git/HEAD").is_file());
}

// The project must lie under one of the admin's parents, and under one of the user's.
bool allows_project(const Session& session, const host::Host& host) {
    std::map<bool, bool> allowed;
    for (const auto& parent : session.policy.list("allowed_project_parents"))
        allowed[parent.admin] |= sys::within(session.project, host.resolve(parent.text).path);
    return std::ranges::all_of(allowed, [](const auto& it) { return it.second; });
}

bool has_files_of(const Candidate& chosen, const Candidate& rival) {
    return std::ranges::all_of(rival.matched_files,
                               [&](const auto& file) { return sys::contains(chosen.matched_files, file); });
}

// Such a pattern, like data/*.csv, would match other files in a subdirectory.
bool blocks_by_relative_path(const Policy& policy) {
    return std::ranges::any_of(
        sys::concat(policy.texts("blocked_files"), policy.texts("extra_blocked_paths")),
        [](const std::string& it) {
            return !it.starts_with('/') && !it.starts_with("**") && sys::includes(it, '/');
        });
}

} // namespace

Candidate choose_project(const host::Host& host, const std::string& directory,
                         const std::function<Candidate(const std::string&)>& load) {
    Candidate here = load(directory);
    const sys::Strings way = way_up(here.session, host, directory);
    const auto is_known = [&](const std::string& path) { return has_been_project(here.session, host, path); };
    const auto top = std::ranges::find_if(
        way, [&](const auto& path) { return host.inspect(path + "/.git").type != host::FileType::missing; });
    // A repository that appears above a project does not take it over.
    if (top != way.begin() && top != way.end() && is_own_repository(host, *top) &&
        (is_known(*top) || std::none_of(way.begin(), top, is_known)))
        if (Candidate wider = load(*top); has_files_of(wider, here) && allows_project(wider.session, host))
            here = std::move(wider);
    if (is_known(here.session.project)) return here;

    // An agent can make a new repository, or make its project look like none.
    const auto holds_it = [&](const auto& path) {
        return sys::within(here.session.project, path) && is_known(path);
    };
    if (const auto above = std::ranges::find_if(way, holds_it); above != way.end())
        if (const Candidate outer = load(*above);
            !has_files_of(here, outer) || blocks_by_relative_path(outer.session.policy))
            sys::fail(here.session.project, " lies inside the project ", *above,
                      ", whose rules would not all hold there; say with --project-dir which is the project");
    return here;
}

bool has_been_project(const Session& session, const host::Host& host, const std::string& directory) {
    return directory != "/" &&
           host.try_resolve(store_in(stores_under(store_base(session), host.account), directory)).exists();
}

} // namespace policy
