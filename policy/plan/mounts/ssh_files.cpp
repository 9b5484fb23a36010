// ssh refuses an included config file that is neither root's nor the user's, and in a user namespace root's
// files are nobody's. So the sandbox gets copies of them.
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

constexpr size_t max_file_size = size_t{1} << 20;

void add_file(Planning& planning, const std::string& path, bool is_included) {
    const host::Route route = planning.host.try_resolve(path);
    std::string text;
    if (!route.is_file() || route.owner != 0 || !planning.table.is(route.path, Mount::Kind::read_only) ||
        !sys::error_of([&] { text = planning.host.read_exact(route.path, max_file_size); }).empty())
        return;
    if (is_included)
        planning.table.put({Mount::Kind::text, route.path, text, "ssh's config", /*optional=*/true});
    for (const auto& line : sys::lines(text)) {
        const sys::Strings words =
            sys::words(sys::replace_all(sys::replace_all(sys::before(line, '#'), "=", " "), "\"", ""));
        if (words.empty() || sys::lower(words[0]) != "include") continue;
        for (size_t i = 1; i < words.size(); ++i)
            for (const auto& file :
                 planning.host.expand_pattern(words[i], words[i].starts_with('/') ? "/" : "/etc/ssh"))
                add_file(planning, file, true);
    }
}

} // namespace

void add_ssh_files(Planning& planning) {
    if (!relocates(planning.plan.backend)) add_file(planning, "/etc/ssh/ssh_config", false);
}

} // namespace policy
