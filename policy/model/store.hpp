// A store is the directory on the host that holds what lasts of one project's sandboxes: the private home,
// the agents' directories, the originals of the files that were copied in, held changes and snapshots. No
// sandbox sees the store itself. Users' files lie there, so these names are a stored format.
#pragma once

#include "policy/model/session.hpp"
#include "sys/account.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {

inline std::string default_store_base(const Session& session) {
    return sys::under(session.home, ".local/share");
}

inline std::string store_base(const Session& session) {
    const std::string& chosen = session.policy.text("homes_dir");
    return chosen.empty() ? default_store_base(session) : sys::tidy(chosen);
}

// It holds all of the user's stores under BASE, which other users may share.
inline std::string stores_under(const std::string& base, const sys::Account& account) {
    return sys::under(base, "agent-sandbox-homes-" + sys::name_for(account.name));
}

inline std::string store_in(const std::string& stores, const std::string& project) {
    return sys::under(stores, sys::name_for(project));
}

inline std::string home_in(const std::string& store) { return store + "/home"; }
inline std::string snapshots_in(const std::string& store) { return store + "/snapshots"; }
inline std::string held_in(const std::string& store) { return store + "/held"; }
// The sandboxes' version of the protected PATH. See held/state.hpp.
inline std::string copy_in(const std::string& held, const std::string& path) {
    return sys::cat(held, "/copies/", sys::name_for(path));
}
// For a directory other than the home that the sandbox has at PATH.
inline std::string directory_in(const std::string& store, const std::string& path) {
    return sys::cat(store, "/directories/", sys::name_for(path));
}
// The host's version of the file at PATH, as it was when the sandbox's copy last had its changes.
inline std::string original_in(const std::string& store, const std::string& path) {
    return sys::cat(store, "/originals/", sys::name_for(path));
}

} // namespace policy
