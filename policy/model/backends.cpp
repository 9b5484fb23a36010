#include "policy/model/backends.hpp"

#include "sys/error.hpp"

namespace policy {

bool is_weaker(BackendKind one, BackendKind other) {
    return std::ranges::find(backends, one) > std::ranges::find(backends, other);
}

std::string name_of(BackendKind backend) {
    using enum BackendKind;
    return std::map<BackendKind, const char*>{
        {native, "native"}, {bwrap, "bwrap"}, {firejail, "firejail"}, {landlock, "landlock"}}
        .at(backend);
}

bool Protection::comes_with(BackendKind backend) const { return sys::is_one_of(name_of(backend), backends); }

bool provides(BackendKind backend, std::string_view protection) {
    return std::ranges::any_of(
        protections, [&](const auto& it) { return it.name == protection && it.comes_with(backend); });
}

std::string unenforced_rules(BackendKind backend, const Policy& policy, const sys::Strings& links) {
    sys::Strings names;
    for (const auto& protection : protections) {
        const Setting* setting = find_setting(protection.name);
        if (setting == nullptr || protection.comes_with(backend)) continue;
        for (const auto& value : policy.list(*setting)) {
            // The admin's entries in a list are enforced anyway; see protected_paths.cpp.
            if (value.text == "false" || (setting->is_list() && value.admin)) continue;
            if (value.admin)
                sys::fail("the ", name_of(backend), " backend cannot enforce the admin's ",
                          reason_of(*setting, value),
                          "; `agent-sandbox doctor` says how to get a stronger one");
            if (!sys::contains(names, setting->name)) names.emplace_back(setting->name);
        }
    }
    if (!provides(backend, "links"))
        for (const auto& link : links) names.push_back(sys::cat("that the link ", link, " stays"));
    return names.empty()
               ? ""
               : sys::cat("the ", name_of(backend), " backend cannot enforce ", sys::join(names, ", "));
}

} // namespace policy
