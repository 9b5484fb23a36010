#include "mailbox/mailbox.hpp"

#include "sys/clock.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <thread>

#include <fcntl.h>
#include <unistd.h>

namespace mailbox {
namespace {

constexpr size_t max_record_size = 1U << 20;
constexpr std::chrono::seconds time_to_answer{10};
// A decision is kept for the jobs that are still queued.
constexpr unsigned long seconds_kept = 90UL * 86'400;

} // namespace

sys::Strings Mailbox::names(const std::string& prefix, std::string_view suffix) const {
    sys::Strings found = sys::list_directory(directory);
    std::erase_if(found,
                  [&](const std::string& it) { return !it.starts_with(prefix) || !it.ends_with(suffix); });
    return found;
}

sys::Fd Mailbox::put(const std::string& name, const std::string& bytes) const {
    const std::string draft = sys::cat(directory, "/.", sys::random_token());
    const auto create = [&] { return open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600); };
    sys::Fd file(create());
    if (!file) {
        sys::make_directories(directory, 0700);
        file = sys::checked_fd(create(), "cannot write in ", directory);
    }
    try {
        struct flock lock{.l_type = F_RDLCK};
        fcntl(file.get(), F_OFD_SETLK, &lock);
        sys::write_all(file.get(), bytes);
        // Closing any descriptor makes NFS send the data.
        sys::check(close(dup(file.get())), "cannot write in ", directory);
        sys::check(rename(draft.c_str(), sys::under(directory, name).c_str()), "cannot write in ", directory);
    } catch (const sys::Error&) {
        unlink(draft.c_str());
        throw;
    }
    return file;
}

void Mailbox::remove(const std::string& name) const { unlink(sys::under(directory, name).c_str()); }

std::string Mailbox::read(const std::string& name) const {
    return sys::read_file(sys::under(directory, name), max_record_size);
}

bool Mailbox::is_locked(const std::string& name) const {
    const sys::Fd file(open(sys::under(directory, name).c_str(), O_RDONLY | O_CLOEXEC));
    struct flock lock{.l_type = F_WRLCK};
    return file && fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

// Not all file systems share locks between hosts, so one without a lock is asked too.
std::vector<Presence> Mailbox::sandboxes() const {
    std::vector<Presence> running;
    std::vector<Presence> unlocked;
    std::vector<Address> doorbells;
    for (const auto& name : names("", ".presence"))
        if (const auto presence = get<Presence>(name); presence && is_locked(name)) {
            running.push_back(*presence);
        } else if (presence) {
            unlocked.push_back(*presence);
            doorbells.push_back(presence->doorbell);
        }
    const std::vector<Heard> heard = ring(doorbells, std::chrono::seconds(2));
    for (size_t i = 0; i < unlocked.size(); ++i) {
        if (heard[i] != Heard::nobody_there) {
            running.push_back(unlocked[i]);
            continue;
        }
        for (const auto& name : names(unlocked[i].name(), "")) remove(name);
        if (unlocked[i].job.empty()) remove(unlocked[i].info.session + ".socket");
    }
    std::ranges::sort(running, {}, [](const Presence& it) { return std::pair(it.info.start, it.name()); });
    return running;
}

void Mailbox::remove_old() const {
    const sys::Strings present = names("", ".presence");
    for (const auto& name : names("", "")) {
        const auto is_of_session = [&](const std::string& it) {
            return sys::before(it, '.') == sys::before(name, '.') && is_locked(it);
        };
        struct stat status{};
        if (lstat(sys::under(directory, name).c_str(), &status) == 0 &&
            std::cmp_less(status.st_mtime + seconds_kept, sys::seconds_now()) &&
            std::ranges::none_of(present, is_of_session))
            remove(name);
    }
}

// The number is the time, so that it also rises after the directory has been deleted.
unsigned long Mailbox::add(const std::string& session, const Decision& decision) const {
    remove_old();
    const sys::Strings earlier = decisions(session);
    const auto now = static_cast<unsigned long>(std::chrono::system_clock::now().time_since_epoch() /
                                                std::chrono::microseconds(1));
    const unsigned long number = std::max(now, earlier.empty() ? 0 : number_in(earlier.back()) + 1);
    put(sys::cat(session, ".", number, ".decision"), sys::encode(decision, sys::Encoding::shortest));
    return number;
}

std::vector<Result> Mailbox::deliver(Decision decision, const std::vector<Presence>& all,
                                     const std::vector<Presence>& awaited) const {
    for (const auto& sandbox : awaited)
        if (!sys::contains(decision.awaited, sandbox.name())) decision.awaited.push_back(sandbox.name());
    const std::string& session = all.at(0).info.session;
    const std::string suffix = sys::cat(".", add(session, decision), ".result");
    std::vector<Address> doorbells(all.size());
    std::ranges::transform(all, doorbells.begin(), &Presence::doorbell);
    ring(doorbells, std::chrono::seconds(2));

    const auto deadline = std::chrono::steady_clock::now() + time_to_answer;
    while (names(session, suffix).size() < decision.awaited.size() &&
           std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    std::vector<Result> results;
    for (const auto& sandbox : awaited) {
        const Result silence{false, false,
                             sys::cat("no answer from ", sandbox.place(), ", whose port ",
                                      sandbox.doorbell.port,
                                      " may be behind a firewall; it will follow this when it is next woken, "
                                      "as by the same command on that host")};
        results.push_back(get<Result>(sandbox.name() + suffix).value_or(silence));
    }
    for (const auto& name : decision.awaited) remove(name + suffix);
    return results;
}

unsigned long number_in(const std::string& name) {
    return sys::to_number(sys::before(sys::after(name, '.'), '.')).value_or(0);
}

bool has_live_hosts(const policy::Session& session) {
    return std::ranges::any_of(session.policy.list("network_blocklist_except"), &policy::Value::is_live);
}

void apply_later_denials(policy::Session& session) {
    const Mailbox mailbox(session.state_directory);
    for (const auto& name : mailbox.decisions(session.id))
        if (const auto decision = mailbox.get<Decision>(name);
            number_in(name) > session.last_decision && decision && decision->kind == Decision::Kind::deny &&
            decision->target.is_host)
            policy::block_host(session.policy, decision->target);
}

} // namespace mailbox
