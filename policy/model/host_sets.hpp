// The named sets of hosts that can stand in a list of network rules. docs/network.md has their sources.
#pragma once

#include "sys/error.hpp"
#include "sys/text.hpp"

#include <array>

namespace policy {

struct HostSet {
    std::string_view name, hosts;
};

// clang-format off
inline constexpr auto host_sets = std::to_array<HostSet>({
    {"@models", "api.anthropic.com claude.ai platform.claude.com api.openai.com auth.openai.com chatgpt.com "
                "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com"},
    {"@python", "pypi.org files.pythonhosted.org"},
    {"@conda", "conda.anaconda.org repo.anaconda.com"},
    {"@npm", "registry.npmjs.org"},
    {"@cran", "cran.r-project.org cloud.r-project.org"},
    {"@github", "github.com api.github.com codeload.github.com raw.githubusercontent.com objects.githubusercontent.com "
                "release-assets.githubusercontent.com github-cloud.githubusercontent.com github-cloud.s3.amazonaws.com"},
    {"@huggingface", "huggingface.co *.huggingface.co hf.co *.hf.co"},
});
// clang-format on

// The hosts of the set that RULE names, or else the rule itself. Throws if there is no such set.
inline sys::Strings expand_host_set(const std::string& rule) {
    if (!rule.starts_with('@')) return {rule};
    sys::Strings names;
    for (const auto& [name, hosts] : host_sets) {
        if (name == sys::lower(rule)) return sys::words(hosts);
        names.emplace_back(name);
    }
    sys::fail("there is no set of hosts named ", rule, "; the sets are ", sys::join(names, ", "));
}

} // namespace policy
