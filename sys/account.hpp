// Users and groups, as the name service (files, LDAP, sssd) knows them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace sys {

struct Group {
    gid_t id = 0;
    std::string name;
};

struct Account {
    uid_t uid = 0;
    gid_t gid = 0;
    std::string name, full_name, home, shell;
};

Account current_account();
// Those of this process's groups that have a name.
std::vector<Group> current_groups();

// Each takes a name or a number, and is safe among threads. It throws if the name service fails.
std::optional<uid_t> user_id(const std::string& name);
std::optional<gid_t> group_id(const std::string& name);

} // namespace sys
