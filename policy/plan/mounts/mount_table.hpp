// The table in which planning collects a sandbox's mounts. Where mounts nest, the deeper one decides.
// Restrictions are applied after all grants, and override the grants above and below them.
#pragma once

#include "policy/plan/plan.hpp"

#include <set>

namespace policy {

class MountTable {
public:
    // What stands in for a restricted path that is missing where the sandbox could create it.
    enum class IfMissing : std::uint8_t { nothing, directory, placeholder_directory, placeholder_file };

    MountTable(Plan& plan, const host::Host& host, std::string project)
        : plan_(plan), host_(host), project_(std::move(project)) {}

    // Replaces any mount at the same path.
    void put(Mount mount);
    // Mounts at the route's end, and recreates the links that lead there.
    void put(const host::Route& route, Mount::Kind kind, const Reason& reason, bool optional = false);
    // It stays a mount of its own, even where the one above shows the same.
    void put_apart(Mount mount);
    void erase(const std::string& path) { mounts_.erase(path); }
    void keep_links(const host::Route& route);
    // Keeps the sandbox from renaming anything on the route. Throws if a directory of the user's on it cannot
    // be searched.
    void pin(const host::Route& route);

    void hide(const host::Route& route, const Reason& reason, bool admin, IfMissing if_missing);
    void deny_writes(const host::Route& route, const Reason& reason, bool admin, IfMissing if_missing);

    // Warns that PATH is left out.
    void decline(const std::string& path, const Reason& grant, std::string_view why);

    // The mount that PATH lies in; null if none.
    [[nodiscard]] const Mount* mount_of(std::string path) const;
    [[nodiscard]] bool is(const std::string& path, Mount::Kind kind) const;
    [[nodiscard]] bool shows_host(const std::string& path) const;
    [[nodiscard]] bool is_hidden(const std::string& path) const;

    [[nodiscard]] bool has_mounts_below(const std::string& path) const;
    // Whether PATH lies in a scratch or a lasting directory.
    [[nodiscard]] bool is_private(const std::string& path) const;

    // The mounts that are copies of the host's file SOURCE.
    std::vector<Mount*> copies_of(const std::string& source);

    // Writes the layout into the plan.
    void finish();

private:
    void check_searchable(const host::Route& route) const;
    void restrict(const host::Route& route, const Restriction& rule, IfMissing if_missing);
    void revoke_grants(const Restriction& rule);
    bool will_create(const host::Route& route, const Restriction& rule, IfMissing if_missing);

    Plan& plan_;
    const host::Host& host_;
    std::string project_;
    std::map<std::string, Mount> mounts_;
    std::map<std::string, Mount> promoted_; // the read-only mounts that writable ones replaced
    std::map<std::string, std::string> links_;
    std::set<std::string> pins_, apart_;
};

} // namespace policy
