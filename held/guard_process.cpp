// git's stub connects for the length of each command that may write. It waits for a byte before the command,
// and after shutting down its side it waits for the end of the connection.
#include "held/guard.hpp"
#include "held/index_marks.hpp"
#include "held/live_mounts.hpp"
#include "held/search.hpp"
#include "held/watches.hpp"
#include "sys/socket.hpp"

#include <csignal>
#include <thread>

namespace held {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;
using std::chrono::seconds;

// Lets a program finish writing a file before that is moved. A launch that is briefer needs no watches.
constexpr milliseconds delay{50};
constexpr size_t most_commands = 64;

class Process {
public:
    Process(Holding& holding, const policy::Plan& plan, Work work)
        : holding_(holding), project_(holding.session.project), plan_(plan), work_(work) {}

    // Until the supervisor is done with the sandbox, or is gone.
    void run(int supervisor, int listener) {
        auto built = sys::receive_message(supervisor);
        if (!built) return;
        keeper_ = static_cast<pid_t>(sys::decode<unsigned long>(built->bytes));
        mounts_ = LiveMounts(std::move(built->fds));
        for (;;) {
            std::vector<int> fds{supervisor};
            sys::append(fds, sys::numbers_of(commands_));
            sys::append(fds, {commands_.size() < most_commands ? listener : -1, watches_.descriptor()});
            const auto wait =
                std::chrono::ceil<milliseconds>(std::min(next_look_, next_search_) - Clock::now());
            const auto ready = sys::wait_readable(fds, std::max(wait, milliseconds(0)));
            if (ready == 0) return;
            attempt([&] {
                if (ready == fds.size() - 1) {
                    take_events();
                } else if (ready == fds.size() - 2) {
                    begin_command(sys::accept_from(listener));
                } else if (ready) {
                    end_command(*ready - 1);
                }
                if (Clock::now() >= next_look_) look();
                if (Clock::now() >= next_search_) go_on_searching();
            });
        }
    }

    void finish(int supervisor) {
        // The sandbox of a supervisor that was killed takes a moment to end.
        for (const auto end = Clock::now() + seconds(2);
             keeper_ > 0 && kill(keeper_, 0) == 0 && Clock::now() < end;)
            std::this_thread::sleep_for(milliseconds(5));
        mounts_ = LiveMounts();
        commands_.clear();
        git_lock_.close();
        search_.reset();
        attempt([&] {
            if (!needs_last_search()) return;
            holding_.reconcile();
            search_.emplace(project_, holding_.places, holding_.directory);
            // The rest is left to the background, where Slurm kills that of a step.
            search_for(work_ == Work::launch ? seconds(2) : seconds(20));
        });
        attempt([&] { holding_.copies.catch_up(); });
        bool is_last = false;
        attempt([&] { is_last = holding_.reconcile(true); });
        attempt([&] { holding_.leases.close(); });
        // Sandboxes that end together would each leave the files of a rebase to the other.
        attempt([&] {
            if (!is_last && !holding_.leases.are_any()) holding_.reconcile(true);
        });
        attempt([&] { holding_.tidy(); });
        mark_patiently();
        sys::error_of([&] { sys::send(supervisor, holding_.take_warnings()); });
        close(supervisor);
        while (search_)
            if (search_for(seconds(1))) holding_.reconcile();
    }

private:
    // The many tasks of an array must not each search a large project.
    [[nodiscard]] bool may_search() const {
        return holding_.places.protects_git() &&
               (work_ == Work::launch || pause_after_search(holding_.directory) <= seconds(25));
    }

    // Once git has written in a repository that no search has seen, that may look as if it had been renamed.
    void search_before_git() {
        if (has_searched_ || !may_search()) return;
        if (!search_) search_.emplace(project_, holding_.places, holding_.directory);
        search_for(seconds(1));
    }

    [[nodiscard]] bool needs_last_search() const {
        if (!may_search()) return false;
        return work_ == Work::batch_script || has_run_git_ || Clock::now() > start_ + seconds(1) ||
               may_have_new_repository(project_, holding_.places, holding_.state, holding_.leases.start());
    }

    void attempt(const auto& work) {
        if (const std::string error = sys::error_of(work); !error.empty())
            holding_.warnings.insert("cannot check the protected paths: " + error);
    }

    // git is given longer, so that a file is not moved in the middle of a rebase.
    void take_events() {
        if (watches_.take_events())
            next_look_ = std::min(next_look_, Clock::now() + (commands_.empty() ? delay : 20 * delay));
    }

    void begin_command(sys::Fd connection) {
        if (!connection) return;
        commands_.push_back(std::move(connection));
        if (!std::exchange(has_run_git_, true)) attempt([&] { search_before_git(); });
        if (!git_lock_) git_lock_ = lock_for_git(holding_);
        attempt([&] { look(); });
        send(commands_.back().get(), "", 1, MSG_NOSIGNAL);
    }

    void end_command(size_t index) {
        const sys::Fd connection = std::move(commands_[index]);
        commands_.erase(commands_.begin() + static_cast<std::ptrdiff_t>(index));
        if (commands_.empty()) git_lock_.close();
        look();
    }

    [[nodiscard]] bool is_visible(const Change& change) const {
        return mounts_.shows(change.item, holding_.copies.place_of(change.item));
    }

    void look() {
        // Writes on other hosts raise no event, and the lease must stay fresh.
        next_look_ = Clock::now() + seconds(30);
        holding_.leases.refresh();
        holding_.copies.catch_up();
        if (!watches_.renew(holding_, project_)) next_look_ = Clock::now() + seconds(1);
        const std::set<std::string> watched = holding_.visited;
        holding_.reconcile();
        if (holding_.copies.is_following()) next_look_ = Clock::now() + 10 * delay;
        if (holding_.visited != watched) next_look_ = Clock::now() + delay;
        for (const auto& change : std::vector(holding_.changes)) mount_copy(change.item);
        // While git runs inside, it must see its own versions as ordinary files.
        if (!mark([&](const Change& change) { return commands_.empty() || !is_visible(change); }))
            next_look_ = Clock::now() + 4 * delay;
    }

    void mount_copy(const std::string& path) {
        const auto planned = plan_.protected_paths.find(path);
        if (planned == plan_.protected_paths.end() || !planned->second || !mounts_.are_possible() ||
            mounts_.shows(path, holding_.copies.place_of(path)) || !holding_.provide_copy(path))
            return;
        const std::string checkouts = path + "/worktrees";
        const bool has_checkouts = path == project_ + "/.claude";
        if (has_checkouts)
            for (const auto& place : {checkouts, holding_.copies.place_of(path) + "/worktrees"})
                open_directory(place);
        mounts_.mount(holding_.copies.place_of(path), path);
        if (has_checkouts) mounts_.mount(checkouts, checkouts);
    }

    bool mark(const std::function<bool(const Change&)>& is_wanted) {
        bool is_done = true;
        if (const std::string error = sys::error_of(
                [&] { is_done = mark_changes(holding_, is_wanted, static_cast<bool>(git_lock_)); });
            !error.empty())
            holding_.warnings.insert("until you review the held changes, `git commit -a` may undo them: " +
                                     error);
        return is_done;
    }

    void mark_patiently() {
        for (int round = 0; round < 20; ++round) {
            if (mark([](const Change&) { return true; })) return;
            std::this_thread::sleep_for(delay);
        }
        holding_.warnings.insert(
            "until you review the held changes, `git commit -a` may undo them: git's index is locked");
    }

    // Returns whether there is more to reconcile.
    bool search_for(milliseconds time) {
        if (!search_) return false;
        search_->advance(time);
        const bool has_found = holding_.take_found(*search_);
        has_searched_ |= search_->is_done();
        if (search_->is_done()) search_.reset();
        return has_found;
    }

    void go_on_searching() {
        next_search_ = Clock::now() + seconds(1); // also if this fails
        if (!search_ && holding_.places.protects_git() &&
            pause_after_search(holding_.directory) <= seconds(0))
            search_.emplace(project_, holding_.places, holding_.directory);
        if (search_for(delay)) next_look_ = Clock::now();
        // A sandbox that has lasted long is less urgent, and an idle one should not keep the file server
        // busy.
        const auto least = std::clamp<Clock::duration>((Clock::now() - start_) / 20, seconds(1), seconds(10));
        next_search_ =
            Clock::now() +
            (search_ ? seconds(0) : std::max<Clock::duration>(pause_after_search(holding_.directory), least));
    }

    Holding& holding_;
    const std::string& project_;
    const policy::Plan& plan_;
    Work work_;
    pid_t keeper_ = 0;
    bool has_run_git_ = false, has_searched_ = false;
    LiveMounts mounts_;
    Watches watches_;
    std::vector<sys::Fd> commands_;
    sys::Fd git_lock_;
    std::optional<Search> search_;
    Clock::time_point start_ = Clock::now();
    Clock::time_point next_look_ = start_ + delay, next_search_ = start_ + seconds(1);
};

} // namespace

int serve(Holding& holding, const policy::Plan& plan, int supervisor, int listener, Work work) {
    Process process(holding, plan, work);
    sys::error_of([&] { process.run(supervisor, listener); });
    process.finish(supervisor);
    return 0;
}

} // namespace held
