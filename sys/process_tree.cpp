#include "sys/process_tree.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sys {
pid_t parent_of(pid_t process) try {
    const std::string line = read_file(cat("/proc/", process, "/stat"));
    // Its name, in brackets, may hold anything.
    return std::stoi(words(line.substr(line.rfind(')') + 1)).at(1));
} catch (const std::exception&) {
    return 0;
}

bool descends_from(pid_t process, pid_t ancestor) {
    while (process > 1)
        if (process = parent_of(process); process == ancestor) return ancestor > 0;
    return false;
}

std::vector<pid_t> descendants_of(pid_t ancestor) {
    std::vector<pid_t> found;
    for (const auto& name : list_directory("/proc"))
        if (const auto id = static_cast<pid_t>(to_number(name).value_or(0)); descends_from(id, ancestor))
            found.push_back(id);
    return found;
}

std::vector<pid_t> own_children() {
    const Fd list(open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC));
    if (!list) return descendants_of(getpid());
    std::vector<pid_t> children;
    for (const auto& word : words(read_all(list.get(), SIZE_MAX, "children")))
        children.push_back(std::stoi(word));
    return children;
}

} // namespace sys
