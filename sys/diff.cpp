#include "sys/diff.hpp"

#include "sys/fd.hpp"
#include "sys/spawn.hpp"

#include <sys/wait.h>

namespace sys {

std::string unified_diff(const std::string& name, const std::optional<std::string>& before,
                         const std::optional<std::string>& after, bool is_text) {
    const Fd one = memory_file("before", before.value_or(""));
    const Fd other = memory_file("after", after.value_or(""));
    const auto label = [&](bool is_there, const char* side) {
        return cat("--label=", is_there ? side + printable(name) : "/dev/null");
    };
    const ProgramOutput output =
        run_and_capture({"/usr/bin/diff",
                         {"diff", is_text ? "-au" : "-u", label(before.has_value(), "a/"),
                          label(after.has_value(), "b/"), fd_path(3), fd_path(4)},
                         {},
                         {-1, captured, -1, one.get(), other.get()}});
    if (!WIFEXITED(output.status) || WEXITSTATUS(output.status) > 1) fail("diff has failed for ", name);
    std::string text;
    for (const auto& line : lines(output.text)) {
        Strings cells = split(line, '\t');
        std::ranges::transform(cells, cells.begin(), printable);
        text += join(cells, "\t") + "\n";
    }
    return text;
}

} // namespace sys
