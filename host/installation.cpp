#include "host/installation.hpp"

#include "build_config.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

namespace host {

Installation this_installation() {
    const auto program = sys::read_link("/proc/self/exe");
    if (!program) sys::fail_errno("cannot find this program through /proc/self/exe");
    const std::string directory = sys::parent(*program);
    for (const std::string_view relative : {build::programs_directory, build::launcher_directory}) {
        if (!directory.ends_with(sys::cat("/", relative))) continue;
        const std::string prefix = directory.substr(0, directory.size() - relative.size());
        return {sys::cat(prefix, build::launcher_directory, "/agent-sandbox"),
                prefix + build::programs_directory, prefix + build::profiles_directory};
    }
    sys::fail(*program, " is not part of an installation; run `meson install` and use the installed program");
}

} // namespace host
