// The paths that the policy hides, by name or by pattern.
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using IfMissing = MountTable::IfMissing;
// Each takes a mount, and Linux allows 100,000.
constexpr size_t max_matches = 30'000;

// Finds what a shell pattern matches. A part that is ** stands for any number of directories, but no links.
class Scan {
public:
    Scan(const host::Host& host, const std::string& pattern, const std::string& project)
        : host_(host), parts_(sys::components(pattern)) {
        visit(pattern.starts_with('/') ? "/" : project, 0);
    }

    std::set<std::string> matches;

private:
    void visit(const std::string& path, size_t part) {
        if (matches.size() > max_matches) return;
        if (part == parts_.size() || (part + 1 == parts_.size() && parts_[part] == "**")) {
            matches.insert(path);
            return;
        }
        if (!is_pattern(parts_[part])) {
            visit(sys::under(path, parts_[part]), part + 1);
        } else if (const auto entries = list(path)) {
            visit_entries(path, *entries, part);
        } else {
            matches.insert(path); // it cannot be listed, but what it holds could still be opened by name
        }
    }

    void visit_entries(const std::string& path, const std::map<std::string, host::FileType>& entries,
                       size_t part) {
        size_t next = part;
        while (next + 1 < parts_.size() && parts_[next] == "**") ++next;
        for (const auto& [name, type] : entries) {
            if (sys::glob_matches(parts_[next], name)) visit(sys::under(path, name), next + 1);
            if (next > part && type == host::FileType::directory) visit(sys::under(path, name), part);
        }
    }

    [[nodiscard]] std::optional<std::map<std::string, host::FileType>> list(const std::string& path) const
        try {
        return host_.list_types(path);
    } catch (const sys::Error& error) {
        if (error.code() != EACCES && error.code() != ELOOP) throw;
        return std::nullopt;
    }

    const host::Host& host_;
    sys::Strings parts_;
};

void hide_matches(Planning& planning, const Value& pattern, const Reason& reason) {
    const std::set<std::string> matches = Scan(planning.host, pattern.text, planning.session.project).matches;
    if (matches.size() > max_matches)
        sys::fail(reason, " matches more than the limit of ", max_matches,
                  " paths; block their directory instead");
    for (const auto& path : matches) {
        const host::Route route = planning.host.resolve(path);
        // An agent can make a link that matches, and so must not be able to take away what every sandbox
        // needs.
        const bool is_needed =
            host::is_system_directory(route.path) || sys::within(planning.session.project, route.path);
        const auto is_agents = [&](const auto& link) {
            return planning.table.is(link.path, Mount::Kind::writable);
        };
        if (!route.is_missing() && !(is_needed && std::ranges::any_of(route.links, is_agents)))
            planning.table.hide(route, reason, pattern.admin, IfMissing::nothing);
    }
}

} // namespace

void hide_blocked_paths(Planning& planning) {
    for (const auto& [key, if_missing] :
         {std::pair{Key("extra_blocked_paths"), IfMissing::placeholder_directory},
          {Key("blocked_files"), IfMissing::placeholder_file}})
        for (const auto& value : planning.session.policy.list(key)) {
            const Reason reason = reason_of(key, value);
            // A name with ? or [ may be meant as it stands.
            if (value.text.starts_with('/') && !sys::includes(value.text, '*'))
                planning.table.hide(planning.host.resolve(value.text), reason, value.admin,
                                    is_pattern(value.text) ? IfMissing::nothing : if_missing);
            if (is_pattern(value.text)) hide_matches(planning, value, reason.for_entry(value.text));
        }
}

} // namespace policy
