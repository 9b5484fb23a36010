#include "launcher/oversight/sessions.hpp"

#include "host/this_host.hpp"
#include "policy/config/config.hpp"
#include "sys/account.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"
#include "sys/record.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/sysmacros.h>
#include <unistd.h>

namespace oversight {
namespace {

constexpr size_t max_info_size = 1U << 16;

bool is_selected(const policy::SessionInfo& info, const Selection& selection) {
    return (selection.session.empty() || info.session == selection.session) &&
           (selection.project.empty() || info.project == selection.project);
}

// A file of that name could lie in a FUSE file system that never answers. This call does not ask it.
bool is_in_memory(const sys::Fd& file) {
    struct statx status{};
    return statx(file.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) == 0 &&
           makedev(status.stx_dev_major, status.stx_dev_minor) ==
               sys::status_of(sys::memory_file("probe", "").get()).st_dev;
}

// Root runs this too. The process could swap the descriptor for any other file, so the link is checked again
// after it is opened.
std::optional<policy::SessionInfo> session_info_of(const std::string& process) {
    const std::string wanted = sys::cat("/memfd:", policy::session_info_name, " (deleted)");
    if (sys::read_file(process + "/comm") != "agent-sandbox\n") return std::nullopt;
    for (const auto& number : sys::list_directory(process + "/fd")) {
        const std::string path = sys::cat(process, "/fd/", number);
        if (sys::read_link(path) != wanted) continue;
        if (const sys::Fd found = sys::open_file(path, O_PATH);
            sys::read_link(sys::fd_path(found.get())) == wanted && is_in_memory(found))
            return sys::decode<policy::SessionInfo>(sys::read_regular(found, max_info_size, path));
    }
    return std::nullopt;
}

} // namespace

mailbox::Mailbox own_mailbox() { return mailbox::Mailbox(policy::state_directory_of(host::ThisHost())); }

std::vector<mailbox::Presence> find_sessions_elsewhere(const Selection& selection) {
    if (!selection.user.empty() && sys::user_id(selection.user) != getuid()) return {};
    std::vector<mailbox::Presence> sessions = own_mailbox().sandboxes();
    std::erase_if(sessions, [&](const mailbox::Presence& it) {
        return !it.job.empty() || it.host == sys::host_name() || !is_selected(it.info, selection);
    });
    return sessions;
}

std::vector<Running> find_sessions(const Selection& selection) {
    std::vector<Running> sessions;
    for (const auto& name : sys::list_directory("/proc")) {
        struct stat status{};
        if (!sys::to_number(name) || stat(("/proc/" + name).c_str(), &status) < 0 ||
            (getuid() != 0 && status.st_uid != getuid()))
            continue;
        try {
            const auto info = session_info_of("/proc/" + name);
            if (!info || !is_selected(*info, selection) ||
                (!selection.user.empty() && sys::user_id(selection.user) != status.st_uid))
                continue;
            const passwd* account = getpwuid(status.st_uid);
            sessions.push_back(
                {*info, std::stoi(name), account == nullptr ? sys::cat(status.st_uid) : account->pw_name});
        } catch (const sys::Error&) {
            continue; // it has gone
        }
    }
    std::ranges::sort(sessions, {}, &Running::start);
    return sessions;
}

} // namespace oversight
