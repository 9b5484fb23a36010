#include "sys/account.hpp"

#include "sys/error.hpp"
#include "sys/text.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

namespace sys {

namespace {

template <class Entry, class Id>
std::optional<Id> id_of(const std::string& name, const auto& look_up, Id Entry::* id) {
    if (const auto number = to_number(name)) return static_cast<Id>(*number);
    for (std::vector<char> buffer(4096);; buffer.resize(buffer.size() * 4)) {
        Entry entry{};
        Entry* found = nullptr;
        errno = look_up(name.c_str(), &entry, buffer.data(), buffer.size(), &found);
        if (found != nullptr) return entry.*id;
        if (errno == 0 || errno == ENOENT) return std::nullopt;
        if (errno != ERANGE) fail_errno("cannot look up ", name, " in the name service");
    }
}

} // namespace

std::optional<uid_t> user_id(const std::string& name) { return id_of(name, getpwnam_r, &passwd::pw_uid); }

std::optional<gid_t> group_id(const std::string& name) { return id_of(name, getgrnam_r, &group::gr_gid); }

Account current_account() {
    const passwd* entry = getpwuid(getuid());
    if (entry == nullptr)
        fail("user id ", getuid(), " is unknown to the name service; check `getent passwd`");
    return {entry->pw_uid, getgid(), entry->pw_name, entry->pw_gecos, entry->pw_dir, entry->pw_shell};
}

std::vector<Group> current_groups() {
    std::vector<gid_t> ids(static_cast<size_t>(check(getgroups(0, nullptr), "cannot count groups")));
    check(getgroups(static_cast<int>(ids.size()), ids.data()), "cannot list groups");
    if (!contains(ids, getgid())) ids.push_back(getgid());
    std::vector<Group> groups;
    for (const gid_t id : ids)
        if (const group* entry = getgrgid(id)) groups.push_back({id, entry->gr_name});
    return groups;
}

} // namespace sys
