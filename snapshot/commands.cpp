#include "snapshot/commands.hpp"

#include "snapshot/contents.hpp"
#include "snapshot/report.hpp"
#include "snapshot/restore.hpp"
#include "snapshot/selection.hpp"
#include "snapshot/walk.hpp"
#include "sys/file.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"

#include <set>

#include <nlohmann/json.hpp>
#include <unistd.h>

namespace snapshot {
namespace {

using std::chrono::seconds;

Record new_record(const std::string& session, const std::string& command, bool is_undo) {
    const auto time = std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
    return {session, static_cast<std::uint64_t>(time), command, is_undo};
}

// Runs WORK, and says each second that it is still at that STEP.
auto with_progress(const Request& request, const std::string& step, const auto& work) {
    auto result = std::async(std::launch::async | std::launch::deferred, work);
    while (result.wait_for(seconds(1)) == std::future_status::timeout)
        if (!request.quiet) sys::report(sys::cat("taking a snapshot: ", step, "..."));
    return result.get();
}

Record find_record(const Request& request, const Store& store) {
    const auto found = std::ranges::find_if(store.records(), [&](const Record& record) {
        return request.session.empty() ? !record.is_undo : record.session == request.session;
    });
    if (found != store.records().end()) return *found;
    if (store.records().empty())
        sys::fail(request.scope.project,
                  " has no snapshot; an agent that is launched by name gets one, and so does --snapshot");
    sys::Strings known;
    for (const auto& record : store.records()) known.push_back(describe(record));
    sys::fail("there is no snapshot of session ", request.session, "; the project has those of ",
              some_of(known));
}

// The agent may have been launched again since it did the harm.
void name_earlier(const Record& record, const Store& store) {
    sys::Strings earlier;
    for (const auto& other : store.records())
        if (other.time < record.time && !other.is_undo) earlier.push_back(describe(other));
    if (!earlier.empty()) sys::report("there are earlier snapshots, of " + some_of(earlier));
}

// A directory that the agent has closed would hide what has become of its files.
Listing walk_opening(const Request& request, const Tree& tree, const Listing& before) {
    for (;;) {
        Listing now = walk_again(tree, before);
        bool has_opened = false;
        for (const auto& [path, directory] : now) {
            const Entry* was = find_entry(before, path);
            const Entry* is = find_entry(now, path);
            const auto lies_below = [&](const auto& it) { return sys::within(it, path); };
            if (!directory.is_complete && is != nullptr && (is->mode & S_IRWXU) != S_IRWXU &&
                (was == nullptr || was->mode != is->mode) &&
                (is_named(request.paths, path) || std::ranges::any_of(request.paths, lies_below)))
                has_opened |=
                    chmod(sys::fd_path(tree.open(path).get()).c_str(), (is->mode & ALLPERMS) | S_IRWXU) == 0;
        }
        if (!has_opened) return now;
    }
}

// Those of which nobody can tell whether they have changed.
sys::Strings unknown_directories(const Request& request, const Listing& before, const Listing& now) {
    std::set<std::string> paths;
    for (const Listing* listing : {&before, &now})
        for (const auto& [path, directory] : *listing) {
            const auto lies_below = [&](const auto& it) { return directory_of(it) == path; };
            if (!directory.is_complete &&
                (is_named(request.paths, path) || std::ranges::any_of(request.paths, lies_below)))
                paths.insert(path.empty() ? "./" : path + "/");
        }
    return {paths.begin(), paths.end()};
}

// Stores what the differences are about to replace. Returns the id by which that can be restored.
std::string save_replaced(const Tree& tree, Store& store, const Listing& before, Listing& now,
                          const std::vector<Difference>& differences) {
    std::set<std::string> replaced;
    for (const auto& difference : differences) replaced.insert(difference.path);
    const Record record = new_record(sys::random_token(), "undo", true);
    sys::with_context("nothing was undone, since what it would replace cannot be saved", [&] {
        store_contents(tree, now, before, store, Deadline::max(),
                       [&](const auto& path) { return replaced.contains(path); });
        store.add_record(record, now, {}, {});
    });
    return record.session;
}

} // namespace

int take(const Request& request, const Tree& tree, Store& store) {
    const Deadline start = std::chrono::steady_clock::now();
    const Record record = new_record(request.session, request.command, false);
    const Record latest = store.records().empty() ? Record{} : store.records()[0];
    const std::shared_future reading = std::async(std::launch::async | std::launch::deferred, [&] {
        Listing earlier;
        if (!latest.listing.empty() && !store.is_full(latest))
            sys::error_of([&] { earlier = store.listing_of(latest); });
        return earlier;
    });
    Listing listing = with_progress(request, "listing the project",
                                    [&] { return walk(tree, reading, start + seconds(2)); });
    const Listing& earlier = reading.get();
    with_progress(request, "storing what has changed", [&] {
        match_contents(tree, listing, earlier, start + seconds(3));
        store_contents(tree, listing, earlier, store, start + seconds(4), nullptr);
        store.add_record(record, listing, latest, earlier);
    });
    if (const sys::Strings left_out = left_out_of(listing); !left_out.empty() && !request.quiet)
        sys::report(sys::cat("the snapshot leaves out ", some_of(left_out), ", which undo cannot restore"));
    sys::write_all(STDOUT_FILENO, "\n");
    store.prune();
    return 0;
}

int print_changes(const Request& request, const Tree& tree, Store& store) {
    const Record record = find_record(request, store);
    const Listing before = store.listing_of(record);
    store.unlock(); // the output may go to a pager
    Listing now = walk_again(tree, before);
    match_contents(tree, now, before, Deadline::max());
    const std::vector<Difference> differences = worth_showing(compare(before, now));
    if (!request.json)
        sys::report(
            sys::cat(sys::counted(differences.size(), "change"), " since the start of ", describe(record)));
    if (request.json)
        sys::write_all(STDOUT_FILENO, as_json(tree, store, record, differences, request.patch));
    else if (!request.patch)
        sys::write_all(STDOUT_FILENO, as_list(differences));
    else
        for (const auto& difference : differences)
            sys::write_all(STDOUT_FILENO, as_patch(tree, store, difference));
    if (const sys::Strings unknown = unknown_directories(request, before, now); !unknown.empty())
        sys::report("warning: there may be more in " + some_of(unknown) +
                    ", which could not be listed whole");
    if (differences.empty() && !request.json) name_earlier(record, store);
    return 0;
}

int undo(const Request& request, const Tree& tree, Store& store) {
    const Record record = find_record(request, store);
    const Listing before = store.listing_of(record);
    Listing now = walk_opening(request, tree, before);
    for (const auto& path : request.paths)
        if (find_entry(before, path) == nullptr && find_entry(now, path) == nullptr)
            sys::fail("nothing was undone: the snapshot of ", describe(record), " does not know of ", path);
    match_contents(tree, now, before, Deadline::max());
    const auto [differences, notes] = select(tree, store, before, now, request.paths);

    std::string saved;
    if (std::ranges::any_of(differences, &Difference::is_restorable)) {
        saved = save_replaced(tree, store, before, now, differences);
        std::string command = "agent-sandbox undo --session " + saved;
        for (const auto& path : request.paths)
            command += " " + sys::shell_quote(sys::under(request.scope.project, path));
        if (!request.json) sys::report("to take this undo back, run: " + command);
    }
    RestoredFiles files;
    for (const auto& it : differences)
        if (it.before != nullptr && !it.before->is_directory()) files[it.path] = it.before->change_time;
    sys::send_message(launcher_fd, "", {sys::memory_file("restored", sys::encode(files)).get()});
    if (!sys::receive_message(launcher_fd)) return 1;
    auto [restored, kept, failures] = restore(tree, store, differences);
    sys::append(kept, notes);
    for (const auto& path : unknown_directories(request, before, now))
        failures.push_back(sys::cat("cannot restore all of ", path, ": it could not be listed whole"));
    if (request.json) {
        sys::write_all(STDOUT_FILENO, sys::to_text({{"session", record.session},
                                                    {"saved_as", saved},
                                                    {"restored", restored},
                                                    {"kept", kept},
                                                    {"failures", failures}},
                                                   2));
    } else {
        for (const auto& line : sys::concat(kept, failures)) sys::report(line);
        sys::report(
            sys::cat("restored ", sys::counted(restored, "path"), " to the start of ", describe(record)));
        if (differences.empty()) name_earlier(record, store);
    }
    return failures.empty() ? 0 : 1;
}

} // namespace snapshot
