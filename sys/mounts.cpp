#include "sys/mounts.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/privilege.hpp"

#include <fcntl.h>
#include <sys/prctl.h>

namespace sys {

std::vector<MountPoint> mount_points(std::string_view table) {
    std::vector<MountPoint> mounts;
    for (const auto& line : lines(table)) {
        const Strings fields = split(line, ' ');
        std::string path = fields.at(4);
        for (const auto& [code, character] :
             {std::pair{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}})
            path = replace_all(path, code, character);
        const auto separator = static_cast<size_t>(std::ranges::find(fields, "-") - fields.begin());
        mounts.push_back({path, split(fields.at(5), ','),
                          separator + 1 < fields.size() ? fields[separator + 1] : "", fields[0], fields[1],
                          fields[2]});
    }
    return mounts;
}

std::vector<MountPoint> own_mount_points() { return mount_points(read_file("/proc/self/mountinfo")); }

std::string mount_id_of(int fd) {
    // Before Linux 5.14, only a dumpable process can open this.
    const int was_dumpable = prctl(PR_GET_DUMPABLE);
    prctl(PR_SET_DUMPABLE, 1);
    const Fd file(open(cat("/proc/self/fdinfo/", fd).c_str(), O_RDONLY | O_CLOEXEC));
    const int failure = errno;
    if (was_dumpable != 1) forbid_tracing();
    if (!file) fail("cannot tell which mount a file is in: ", describe_errno(failure));
    const Strings facts = words(read_all(file.get(), 4096, "fdinfo"));
    return facts.at(static_cast<size_t>(std::ranges::find(facts, "mnt_id:") - facts.begin()) + 1);
}

} // namespace sys
