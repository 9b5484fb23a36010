#pragma once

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

// As the name service (files, LDAP, sssd...) knows this process's user.
Account current_account();
// Those of this process's groups that have a name.
std::vector<Group> current_groups();

} // namespace sys
