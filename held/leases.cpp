#include "held/leases.hpp"

#include "held/files.hpp"
#include "sys/clock.hpp"
#include "sys/directory.hpp"
#include "sys/process.hpp"
#include "sys/record.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace held {
namespace {

constexpr size_t most_intervals = 400;
constexpr long stale_seconds = 600;

std::map<std::string, Interval> intervals_in(const std::string& directory) {
    std::map<std::string, Interval> intervals;
    for (const auto& name : sys::list_directory(directory))
        intervals[name] = {sys::to_number(sys::before(name, '-')).value_or(0),
                           sys::to_number(sys::after(name, '-')).value_or(UINT64_MAX)};
    return intervals;
}

// A lease that cannot be read covers nothing. It began when its NAME says, or else long ago.
Lease lease_in(const std::string& name, const std::function<std::string()>& read) {
    Lease lease;
    if (sys::includes(name, '-')) lease.start = sys::to_number(sys::after(name, '-')).value_or(0);
    sys::error_of([&] { lease = sys::decode<Lease>(read()); });
    return lease;
}

// Joins the neighbours with the shortest gaps, which errs toward holding a change.
void shorten(const std::string& directory) {
    const auto intervals = intervals_in(directory);
    if (intervals.size() <= most_intervals) return;
    std::vector<std::uint64_t> gaps;
    std::uint64_t end = 0;
    for (const auto& [name, interval] : intervals) {
        gaps.push_back(interval.start - std::min(end, interval.start));
        end = std::max(end, interval.end);
    }
    std::vector<std::uint64_t> sorted = gaps;
    std::ranges::sort(sorted);
    std::vector<Interval> joined;
    for (size_t index = 0; const auto& [name, interval] : intervals)
        if (gaps[index++] > sorted[sorted.size() / 2] || joined.empty())
            joined.push_back(interval);
        else
            joined.back().end = std::max(joined.back().end, interval.end);
    sys::Strings names;
    for (const auto& [first, last] : joined)
        sys::create_file(directory + "/" + names.emplace_back(sys::cat(first, "-", last)), "", 0600);
    for (const auto& [name, interval] : intervals)
        if (!sys::contains(names, name)) unlink(sys::cat(directory, "/", name).c_str());
}

} // namespace

// Setting the project's access time sets its change time too, by the clock that dates the agent's files.
std::uint64_t Leases::now() const {
    const std::array<timespec, 2> times{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
    struct stat status{};
    if (utimensat(AT_FDCWD, project_.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) < 0 ||
        lstat(project_.c_str(), &status) < 0)
        (void)clock_gettime(CLOCK_REALTIME_COARSE, &status.st_ctim);
    return change_time_of(status);
}

void Leases::open(std::map<std::string, std::string> covered) {
    const Lease& lease = own_.emplace(Lease{sys::host_name(), now(), std::move(covered)});
    forget();
    if (directory_.empty()) return;
    // It gets its name only once it is whole and locked.
    const sys::Fd leases = sys::make_exact(directory_ + "/leases");
    mkdir((directory_ + "/ended").c_str(), 0700); // now, since the quota may be full at the end
    const std::string fresh = "." + name_;
    file_ = sys::checked_fd(openat(leases.get(), fresh.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                            "cannot write in ", directory_);
    flock(file_.get(), LOCK_EX | LOCK_NB);
    // With a full quota it stays empty. To the other guards it then covers nothing, so they only hold more.
    if (const std::string error = sys::error_of([&] { sys::write_all(file_.get(), sys::encode(lease)); });
        !error.empty()) {
        sys::check(ftruncate(file_.get(), 0), error);
        name_ += sys::cat("-", lease.start);
    }
    sys::check(renameat(leases.get(), fresh.c_str(), leases.get(), name_.c_str()), "cannot write in ",
               directory_);
}

void Leases::refresh() const { futimens(file_.get(), nullptr); }

void Leases::close(const std::string& name, Interval interval) const {
    const sys::Fd ended = sys::make_exact(directory_ + "/ended");
    renameat(AT_FDCWD, sys::cat(directory_, "/leases/", name).c_str(), ended.get(),
             sys::cat(interval.start, "-", interval.end).c_str());
    // Listing them all each time would cost a brief launch too much.
    if (name.starts_with('0')) shorten(directory_ + "/ended");
}

void Leases::close() {
    if (!file_) return;
    close(name_, {start(), now()});
    own_.reset();
    file_.close();
    forget();
}

void Leases::cancel() {
    if (file_) unlink(sys::cat(directory_, "/leases/", name_).c_str());
    own_.reset();
    file_.close();
    forget();
}

const std::map<std::string, Lease>& Leases::all() {
    if (read_) return *read_;
    std::map<std::string, Lease> leases;
    if (own_) leases[name_] = *own_;
    for (const auto& name : directory_.empty() ? sys::Strings{} : sys::list_directory(directory_ + "/leases"))
        if (!name.starts_with('.') && name != name_)
            leases[name] =
                lease_in(name, [&] { return sys::read_file(sys::cat(directory_, "/leases/", name)); });
    return read_.emplace(std::move(leases));
}

bool Leases::all_cover(const std::string& path) {
    const std::string identity = lasting_identity(path);
    return std::ranges::all_of(all(), [&](const auto& lease) {
        const auto covered = lease.second.covered.find(path);
        return !identity.empty() && covered != lease.second.covered.end() && covered->second == identity;
    });
}

bool Leases::are_any(bool with_own) { return all().size() > (own_ && !with_own ? 1 : 0); }

const std::map<std::string, Interval>& Leases::ended() {
    if (!ended_)
        ended_ = directory_.empty() ? std::map<std::string, Interval>() : intervals_in(directory_ + "/ended");
    return *ended_;
}

bool Leases::has_ended_one_at(std::uint64_t time) {
    return std::ranges::any_of(
        ended(), [&](const auto& it) { return it.second.start <= time && time <= it.second.end; });
}

std::uint64_t Leases::last_end() {
    std::uint64_t last = 0;
    for (const auto& [name, interval] : ended()) last = std::max(last, interval.end);
    return last;
}

bool Leases::was_in_use_at(std::uint64_t time) {
    return std::ranges::any_of(all(), [&](const auto& it) { return it.second.start <= time; }) ||
           has_ended_one_at(time);
}

// Not all file systems share locks between hosts, so another host's lease must also be stale.
void Leases::close_abandoned() {
    for (const auto& name :
         directory_.empty() ? sys::Strings{} : sys::list_directory(directory_ + "/leases")) {
        if (name == name_ || name.starts_with('.')) continue;
        const sys::Fd file(::open(sys::cat(directory_, "/leases/", name).c_str(), O_RDWR | O_CLOEXEC));
        const bool is_free = flock(file.get(), LOCK_EX | LOCK_NB) == 0;
        if (!file || (!is_free && errno == EWOULDBLOCK)) continue;
        const Lease lease = lease_in(name, [&] { return sys::content_of(file); });
        const auto stale_at = static_cast<std::uint64_t>(sys::status_of(file.get()).st_mtime + stale_seconds);
        if ((is_free && lease.host == sys::host_name()) || stale_at < sys::seconds_now())
            sys::error_of([&] { close(name, {lease.start, std::min(now(), stale_at * 1'000'000'000)}); });
    }
}

} // namespace held
