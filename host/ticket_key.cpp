#include "host/ticket_key.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"

#include <unistd.h>

namespace host {
namespace {

constexpr size_t max_key_size = 64;

std::string key_file(const sys::Account& account) { return ticket_key_directory(account) + "/key"; }

} // namespace

std::string ticket_key_directory(const sys::Account& account) {
    return account.home + "/.local/state/agent-sandbox/tickets";
}

std::string own_ticket_key(const sys::Account& account) {
    const std::string path = key_file(account);
    if (std::string key = sys::read_if_able(path); !key.empty()) return key;
    if (access(account.home.c_str(), W_OK) < 0) return {};
    sys::make_directories(ticket_key_directory(account), 0700);
    // link(2) makes the file appear complete, and fails if another session has made it first.
    const std::string draft = sys::cat(path, ".", sys::random_token());
    sys::create_file(draft, sys::random_token() + sys::random_token(), 0600);
    [[maybe_unused]] const int result = link(draft.c_str(), path.c_str());
    unlink(draft.c_str());
    return sys::read_file(path, max_key_size);
}

void check_ticket_key(const std::string& key, const Host& host) {
    if (!host.resolve(ticket_key_directory(host.account)).exists()) return;
    (void)host.list(
        ticket_key_directory(host.account)); // so that an NFS client forgets that the file was missing
    if (key.empty() || host.read(key_file(host.account), max_key_size) != key)
        sys::fail("the job's ticket does not hold the key in ", key_file(host.account),
                  "; submit the job again");
}

} // namespace host
