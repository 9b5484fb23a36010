#include "sys/account.hpp"

#include "sys/error.hpp"
#include "sys/text.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

namespace sys {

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
