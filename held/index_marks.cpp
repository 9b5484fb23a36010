#include "held/index_marks.hpp"

#include "host/this_host.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/directory.hpp"
#include "sys/path.hpp"
#include "sys/spawn.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace held {
namespace {

constexpr size_t max_index_size = size_t{256} << 20, max_exclude_size = size_t{1} << 20;
constexpr std::string_view comment =
    "# agent-sandbox holds a change to the next path; see `agent-sandbox review`";

// A copy of the index in a repository of ours, so that git obeys nothing of the project's.
class IndexCopy {
public:
    IndexCopy(const std::string& parent, const sys::Fd& repository, const std::string& index, bool has_sha256)
        : path_(sys::cat(parent, "/index-", sys::random_token())) {
        for (const char* name : {"/objects", "/refs", "/files"}) sys::make_exact(path_ + name);
        sys::create_file(path_ + "/HEAD", "ref: refs/heads/main\n", 0600);
        sys::create_file(
            path_ + "/config",
            has_sha256 ? "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n" : "",
            0600);
        sys::create_file(path_ + "/index", index, 0600);
        for (const auto& name : sys::names_in(repository.get()))
            if (name.starts_with("sharedindex."))
                sys::create_file(sys::under(path_, name),
                                 sys::read_in(repository.get(), name, max_index_size).value_or(""), 0600);
    }
    IndexCopy(const IndexCopy&) = delete;
    IndexCopy& operator=(const IndexCopy&) = delete;
    ~IndexCopy() { sys::remove_tree(sys::try_open_exact(sys::parent(path_)).get(), sys::leaf(path_)); }

    // NOLINTNEXTLINE(modernize-use-nodiscard)
    sys::Strings git(const std::string& words, const sys::Strings& paths) const {
        if (paths.empty()) return {};
        const auto output =
            sys::run_and_capture({"/usr/bin/git",
                                  sys::concat(sys::concat({"git", "-C", path_ + "/files", "--git-dir=..",
                                                           "--work-tree=.", "--literal-pathspecs"},
                                                          sys::words(words + " --")),
                                              paths),
                                  {{"GIT_CONFIG_NOSYSTEM", "1"}},
                                  {-1, sys::captured, sys::captured}});
        if (output.status != 0) sys::fail("git has failed: ", sys::trim(output.text));
        sys::Strings lines = sys::split(output.text, '\0');
        std::erase(lines, "");
        return lines;
    }

    [[nodiscard]] std::string index() const { return sys::read_file(path_ + "/index"); }

private:
    std::string path_;
};

// git compares the content of each file that is not older than the index, so the index keeps its time.
void replace_index(const sys::Fd& repository, const sys::Fd& lock, const std::string& content) {
    const auto old = sys::status_in(repository.get(), "index");
    if (!old) return;
    sys::write_all(lock.get(), content);
    const std::array times{old->st_atim, old->st_mtim};
    fchmod(lock.get(), old->st_mode & ACCESSPERMS);
    sys::check(fsync(lock.get()) == 0 ? futimens(lock.get(), times.data()) : -1, "cannot write git's index");
    sys::check(renameat(repository.get(), "index.lock", repository.get(), "index"),
               "cannot replace git's index");
}

void set_excludes(const std::string& path, const sys::Strings& excluded) {
    const sys::Fd found = sys::try_open_exact(path);
    const std::string before = found ? sys::read_regular(found, max_exclude_size, path) : "";
    if (excluded.empty() && !sys::includes(before, comment)) return;
    std::string text;
    for (bool is_ours = false; const auto& line : sys::lines(before))
        if (!std::exchange(is_ours, line == comment) && !is_ours) text += line + "\n";
    for (const auto& name : excluded) {
        text += sys::cat(comment, "\n/");
        for (const char c : name)
            text += c == '\n' ? "?" : sys::cat(sys::includes("*?[\\ ", c) ? "\\" : "", c);
        text += "\n";
    }
    if (text != before) write_anew(path, {S_IFREG | 0666, text});
}

sys::Fd open_lock(const Holding& holding) {
    if (holding.directory.empty()) return {};
    return sys::Fd(open((holding.directory + "/git-runs").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
}

} // namespace

sys::Fd lock_for_git(const Holding& holding) {
    sys::Fd lock = open_lock(holding);
    flock(lock.get(), LOCK_SH);
    return lock;
}

bool is_locked_for_git(const Holding& holding) {
    const sys::Fd lock = open_lock(holding);
    return flock(lock.get(), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

bool mark_changes(Holding& holding, const std::string& project,
                  const std::function<bool(const Change&)>& is_wanted) {
    std::map<std::string, bool>
        wanted; // whether git outside sees a file there that the sandbox lacks or has not made
    for (const auto& change : holding.changes)
        if (change.path().starts_with(project + "/") && !sys::includes(change.path(), "/.git/") &&
            is_wanted(change))
            wanted[change.path().substr(project.size() + 1)] =
                !change.held || (!change.accepted && sys::try_open_exact(change.path()));
    if (holding.directory.empty() || (wanted.empty() && holding.state.marked.empty())) return true;
    const auto worktree = policy::find_worktree(host::ThisFilesystem(), project);
    const std::string common = worktree ? worktree->repository : project + "/.git";
    const sys::Fd repository = sys::try_open_exact(worktree ? worktree->own : common);
    if (!repository || !S_ISDIR(sys::status_of(repository.get()).st_mode)) return true;

    bool is_done = false;
    holding.update([&](State& state) {
        sys::Strings paths = state.marked;
        for (const auto& [path, is_seen] : wanted) paths.push_back(path);
        const auto config = find_file(state.items[common + "/config"].accepted, "");
        const auto index = sys::read_in(repository.get(), "index", max_index_size);
        const IndexCopy copy(holding.directory, repository, index.value_or(""),
                             config && sys::includes(config->bytes, "objectformat = sha256"));

        sys::Strings marked;
        sys::Strings to_set;
        sys::Strings to_clear;
        for (const auto& line : index ? copy.git("ls-files -z -t", paths) : sys::Strings{}) {
            const std::string path = line.substr(2);
            const bool is_ours = line[0] == 'S' && sys::contains(state.marked, path);
            if (wanted.contains(path) && (is_ours || line[0] == 'H')) marked.push_back(path);
            if (wanted.contains(path) && line[0] == 'H') to_set.push_back(path);
            if (!wanted.contains(path) && is_ours) to_clear.push_back(path);
            if (wanted.contains(path)) wanted[path] = false;
        }
        if (!to_set.empty() || !to_clear.empty()) {
            copy.git("update-index --no-split-index --skip-worktree", to_set);
            copy.git("update-index --no-split-index --no-skip-worktree", to_clear);
            const sys::Fd lock(
                openat(repository.get(), "index.lock", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
            if (!lock) return;
            const std::string error = sys::error_of([&] {
                is_done = sys::read_in(repository.get(), "index", max_index_size) == index;
                if (is_done) replace_index(repository, lock, copy.index());
            });
            if (!is_done || !error.empty()) unlinkat(repository.get(), "index.lock", 0);
            if (!error.empty()) sys::fail(error);
            if (!is_done) return;
        }
        sys::Strings excluded;
        for (const auto& [path, is_seen] : wanted)
            if (is_seen) excluded.push_back(path);
        set_excludes(common + "/info/exclude", excluded);
        state.marked = sys::concat(marked, excluded);
        is_done = true;
    });
    return is_done;
}

} // namespace held
