#include "sandbox/store/project_store.hpp"

#include "policy/model/store.hpp"
#include "sandbox/store/conversations.hpp"
#include "sandbox/store/merge.hpp"
#include "sandbox/store/mount_points.hpp"
#include "sys/directory.hpp"
#include "sys/path.hpp"

#include <array>
#include <set>

#include <fcntl.h>
#include <unistd.h>

namespace sandbox {
namespace {

using Kind = policy::Mount::Kind;
constexpr size_t max_copy_size = size_t{256} << 20, max_copy_growth = size_t{16} << 20;
// By how many seconds a file server's clock may be behind ours.
constexpr long clock_margin = 2;

void attempt(sys::Strings& warnings, const std::string& context, const auto& work) {
    if (const std::string error = sys::error_of(work); !error.empty())
        warnings.push_back(sys::cat(context, ": ", error));
}

// The stamps of the entries whose names start with no dot.
std::map<std::string, std::string> visible_in(const sys::Fd& directory) {
    std::map<std::string, std::string> stamps;
    sys::error_of([&] {
        for (const auto& name : directory ? sys::names_in(directory.get()) : sys::Strings{})
            if (const auto status =
                    name.starts_with('.') ? std::nullopt : sys::status_in(directory.get(), name))
                stamps[name] = sys::stamp_of(*status);
    });
    return stamps;
}

} // namespace

ProjectStore::ProjectStore(const policy::Session& session, const policy::Plan& plan)
    : session_(session), plan_(plan) {
    for (const auto& parent : plan.store.parents)
        sys::with_context("cannot keep private homes in " + parent + " (homes_dir names another place)",
                          [&] { sys::open_private_directory(parent); });
    for (const auto& mount : plan.layout.mounts)
        if (mount.is_private() && mount.source.starts_with('/'))
            sys::with_context("cannot provide " + mount.path, [&] {
                clear_way(sys::make_exact(sys::parent(mount.source)), sys::leaf(mount.source));
            });
    follow_saved_files();
    if (!policy::relocates(plan.backend)) make_mount_points(plan.layout);
    for (const auto& path : plan.store.directories)
        attempt(warnings, "cannot make " + path, [&] { (void)directory_at(path); });
    for (const auto& path : plan.store.withdrawn) withdraw_copy(path);
    for (const auto& mount : plan.layout.mounts)
        if (mount.kind == Kind::lasting_copy)
            attempt(warnings, "the sandbox's " + mount.path + " is not up to date",
                    [&] { update_copy(mount); });
    for (const auto& shared : plan.store.conversations)
        if (shared.in)
            attempt(warnings, "cannot read the conversations in " + shared.host,
                    [&] { copy_conversations_in(shared, session.project); });
    stamps_ = visible_files(plan.layout);
}

// The directory at a path inside. Empty unless that lies in a lasting one.
sys::Fd ProjectStore::directory_at(const std::string& directory) const {
    const policy::Mount* mount = plan_.layout.mount_of(directory);
    if (mount == nullptr || mount->kind != Kind::lasting) return {};
    return clear_way(sys::open_exact(mount->source), directory.substr(mount->path.size()));
}

void ProjectStore::update_copy(const policy::Mount& copy) {
    const sys::Fd source = sys::try_open_exact(copy.source);
    const sys::Fd directory = directory_at(sys::parent(copy.path));
    if (!source || !directory) return;
    const std::string host =
        copy.filtered ? copy.content : sys::read_regular(source, max_copy_size, copy.source);
    const std::string name = sys::leaf(copy.path);
    const std::string record = policy::original_in(plan_.store.directory, plan_.store.key_of(copy.path));
    const sys::Fd originals = sys::make_exact(sys::parent(record));
    const auto original = [&] { return sys::read_in(originals.get(), sys::leaf(record), max_copy_size); };
    const auto present = sys::status_in(directory.get(), name);
    if (present && S_ISREG(present->st_mode) && original() == host) return;

    // An agent that is running locks the file under the name by which it knows it.
    const auto& links = plan_.store.links_to_copies;
    const auto link = std::ranges::find_if(links, [&](const auto& it) { return it.second == copy.path; });
    const std::string& known_as = link == links.end() ? copy.path : link->first;
    const sys::Fd locks = directory_at(sys::parent(known_as));
    const sys::FileLock lock(locks.get(), sys::leaf(known_as));
    std::optional<std::string> result = host;
    const std::string error = sys::error_of([&] {
        const auto inside = sys::read_in(directory.get(), name, host.size() + max_copy_growth);
        const std::string before = original().value_or("");
        if (inside && inside != before && inside != host && (!inside->empty() || original()))
            result = before == host ? inside : merge_changes(before, host, *inside);
    });
    if (!result || !error.empty())
        warnings.push_back(sys::cat("the sandbox's changes to ", copy.path,
                                    " do not fit yours, so it has yours again; its own are beside that, in ",
                                    sys::move_aside(directory.get(), name)));
    sys::replace_file(directory.get(), name, result.value_or(host),
                      (sys::status_of(source.get()).st_mode & ACCESSPERMS) | S_IWUSR);
    sys::replace_file(originals.get(), sys::leaf(record), host);
}

// Only a file that we have put there is removed. If the sandbox has changed it, it is the sandbox's own.
void ProjectStore::withdraw_copy(const std::string& path) const {
    const std::string record = policy::original_in(plan_.store.directory, plan_.store.key_of(path));
    if (access(record.c_str(), F_OK) < 0) return;
    const sys::Fd directory = directory_at(sys::parent(path));
    const bool is_login =
        std::ranges::any_of(session_.policy.texts("agent_login_files"),
                            [&](const auto& name) { return sys::leaf(name) == sys::leaf(path); });
    sys::error_of([&] {
        if (is_login ||
            sys::read_in(directory.get(), sys::leaf(path), max_copy_size) == sys::read_file(record))
            unlinkat(directory.get(), sys::leaf(path).c_str(), 0);
    });
    unlink(record.c_str());
}

// A program that saves by renaming replaces the link with the file.
void ProjectStore::follow_saved_files() const {
    for (const auto& [link, copy] : plan_.store.links_to_copies) {
        const sys::Fd from = directory_at(sys::parent(link));
        if (const auto saved = sys::status_in(from.get(), sys::leaf(link));
            !saved || !S_ISREG(saved->st_mode) || saved->st_size == 0)
            continue;
        if (renameat(from.get(), sys::leaf(link).c_str(), directory_at(sys::parent(copy)).get(),
                     sys::leaf(copy).c_str()) < 0 ||
            policy::relocates(plan_.backend))
            continue;
        // Another session may be using the link.
        (void)!symlinkat(plan_.layout.mount_of(link)->source.c_str(), from.get(), sys::leaf(link).c_str());
    }
}

sys::Strings ProjectStore::finish() const {
    sys::Strings failures;
    attempt(failures, "cannot keep the agent's settings", [&] { follow_saved_files(); });
    for (const auto& shared : plan_.store.conversations) {
        if (!shared.out) continue;
        attempt(failures,
                sys::cat("the conversations in ", shared.lasting, shared.below, " were not all copied to ",
                         shared.host),
                [&] {
                    // Its time is that at which the last copying began.
                    const std::string mark =
                        policy::original_in(plan_.store.directory, plan_.store.key_of(shared.host));
                    struct stat last{};
                    lstat(mark.c_str(), &last);
                    std::array<timespec, 2> now{};
                    (void)clock_gettime(CLOCK_REALTIME, &now[1]);
                    now[1].tv_sec -= clock_margin;
                    if (!copy_conversations_out(shared, session_.project, last.st_mtim)) return;
                    sys::replace_file(sys::make_exact(sys::parent(mark)).get(), sys::leaf(mark), "");
                    sys::check(utimensat(AT_FDCWD, mark.c_str(), now.data(), 0), "cannot write ", mark);
                });
    }
    return failures;
}

// Looks at the top of the home, and in the directories that lead to mounts, such as the project's parent.
std::map<std::string, std::string> ProjectStore::visible_files(const policy::Layout& layout) const {
    const std::string& home = plan_.store.home;
    std::map<std::string, std::string> stamps;
    if (home.empty()) return stamps;
    std::set<std::string> ours;
    std::set<std::string> directories{home};
    for (const auto& mount : layout.mounts) {
        if (!sys::within(mount.path, home) || mount.path == home || mount.path[home.size() + 1] == '.')
            continue;
        ours.insert(mount.path);
        for (std::string path = sys::parent(mount.path); path != home && directories.insert(path).second;)
            path = sys::parent(path);
    }
    for (const auto& path : directories) {
        const auto is_above = [&](const std::string& mount) { return sys::within(path, mount); };
        const sys::Fd directory =
            std::ranges::any_of(ours, is_above)
                ? sys::Fd()
                : sys::try_open_exact(policy::home_in(plan_.store.directory) + path.substr(home.size()));
        for (const auto& [name, stamp] : visible_in(directory))
            if (const std::string entry = sys::under(path, name);
                !ours.contains(entry) && !directories.contains(entry))
                stamps[entry.substr(home.size() + 1)] = stamp;
    }
    return stamps;
}

std::string ProjectStore::describe_new_files(const policy::Layout& layout) const {
    sys::Strings names;
    for (const auto& [name, stamp] : visible_files(layout))
        if (!stamps_.contains(name) || stamps_.at(name) != stamp) names.push_back("~/" + name);
    if (names.empty()) return {};
    return sys::cat("wrote ", sys::some_of(names), " in the project's private home, ",
                    policy::home_in(plan_.store.directory));
}

} // namespace sandbox
