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

// Our lines in git's list of excluded files, which a repository's checkouts share.
class ExcludeFile {
public:
    ExcludeFile(std::string path, const std::string& checkout)
        : path_(std::move(path)), start_(sys::cat("# agent-sandbox review (", checkout, "): ")) {
        if (S_ISLNK(type_at(path_))) path_ += ".agent-sandbox"; // the user's own file lies elsewhere
        if (const sys::Fd found = sys::try_open_exact(path_))
            text_ = sys::read_regular(found, max_exclude_size, path_);
        for (bool is_ours = false; const auto& line : sys::lines(text_)) {
            if (line.starts_with(start_ + "marked "))
                marked.push_back(sys::percent_decoded(line.substr(line.rfind(' ') + 1)));
            if (!std::exchange(is_ours, line == start_ + "excluded") && !line.starts_with(start_))
                others_ += line + "\n";
        }
    }

    [[nodiscard]] bool has_ours() const { return sys::includes(text_, start_); }

    void write(const sys::Strings& now_marked, const sys::Strings& excluded) {
        std::string text = others_;
        for (const auto& name : now_marked)
            text += sys::cat(start_, "marked ", sys::percent_encoded(name), "\n");
        for (const auto& name : excluded) {
            text += start_ + "excluded\n/";
            for (const char c : name)
                text += c == '\n' ? "?" : sys::cat(sys::includes("*?[\\ ", c) ? "\\" : "", c);
            text += "\n";
        }

        if (text != text_ && (has_ours() || text != others_)) write_anew(path_, {S_IFREG | 0666, text});
        text_ = text;
    }

    sys::Strings marked;

private:
    std::string path_, start_, text_, others_;
};

// Returns false if git has the index locked, or has changed it since it was read.
bool install_index(const sys::Fd& repository, const std::string& before, const std::string& after) {
    const sys::Fd lock(openat(repository.get(), "index.lock", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!lock) return false;
    bool is_done = false;
    const std::string error = sys::error_of([&] {
        if (sys::read_in(repository.get(), "index", max_index_size) != before) return;
        replace_index(repository, lock, after);
        is_done = true;
    });
    if (!is_done) unlinkat(repository.get(), "index.lock", 0);
    if (!error.empty()) sys::fail(error);
    return is_done;
}

// By path, whether git outside sees a file there that the sandbox lacks or has not made.
using Wanted = std::map<std::string, bool>;

bool set_marks(const Holding& holding, const sys::Fd& repository, ExcludeFile excludes, Wanted wanted,
               bool has_sha256) {
    sys::Strings paths = excludes.marked;
    for (const auto& [path, is_seen] : wanted) paths.push_back(path);
    const auto index = sys::read_in(repository.get(), "index", max_index_size);
    const IndexCopy copy(holding.directory, repository, index.value_or(""), has_sha256);

    sys::Strings marked;
    sys::Strings to_set;
    sys::Strings to_clear;
    for (const auto& line : index ? copy.git("ls-files -z -t", paths) : sys::Strings{}) {
        const std::string path = line.substr(2);
        const bool is_ours = line[0] == 'S' && sys::contains(excludes.marked, path);
        if (!wanted.contains(path)) {
            if (is_ours) to_clear.push_back(path);
            continue;
        }
        if (is_ours || line[0] == 'H') marked.push_back(path);
        if (line[0] == 'H') to_set.push_back(path);
        wanted[path] = false;
    }
    sys::Strings excluded;
    for (const auto& [path, is_seen] : wanted)
        if (is_seen) excluded.push_back(path);
    if (index && (!to_set.empty() || !to_clear.empty())) {
        copy.git("update-index --no-split-index --skip-worktree", to_set);
        copy.git("update-index --no-split-index --no-skip-worktree", to_clear);
        excludes.write(sys::concat(marked, to_clear), excluded); // no mark is ever without its record
        if (!install_index(repository, *index, copy.index())) return false;
    }
    excludes.write(marked, excluded);
    return true;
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

bool mark_changes(Holding& holding, const std::function<bool(const Change&)>& is_wanted, bool has_lock) {
    const std::string& project = holding.session.project;
    if (holding.directory.empty()) return true;
    const auto worktree = policy::find_worktree(host::ThisFilesystem(), project);
    const std::string common = worktree ? worktree->repository : project + "/.git";
    const sys::Fd repository = sys::try_open_exact(worktree ? worktree->own : common);
    if (!repository || !S_ISDIR(sys::status_of(repository.get()).st_mode)) return true;
    const auto excludes = [&] {
        return ExcludeFile(common + "/info/exclude",
                           worktree ? sys::percent_encoded(sys::leaf(worktree->own)) : ".");
    };

    Wanted wanted;
    for (const auto& change : holding.changes)
        if (change.path().starts_with(project + "/") && !sys::includes(change.path(), "/.git/") &&
            is_wanted(change))
            wanted[change.path().substr(project.size() + 1)] =
                !change.held || (!change.accepted && type_at(change.path()) != 0);
    if (wanted.empty() && !excludes().has_ours()) return true;
    // No command may begin until the marks are set. If one is running, its guard sets them at its end. If
    // another process is setting them, it may not know of our changes.
    const sys::Fd lock = has_lock ? sys::Fd() : open_lock(holding);
    if (lock && flock(lock.get(), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return flock(lock.get(), LOCK_SH | LOCK_NB) == 0;

    bool is_done = false;
    holding.update([&](const State& state) {
        const auto item = state.items.find(common + "/config");
        const auto config = item == state.items.end() ? std::nullopt : find_file(item->second.accepted, "");
        is_done = set_marks(holding, repository, excludes(), wanted,
                            config && sys::includes(config->bytes, "objectformat = sha256"));
    });
    return is_done;
}

} // namespace held
