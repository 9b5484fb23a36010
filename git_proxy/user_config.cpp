#include "git_proxy/user_config.hpp"

#include "held/state.hpp"
#include "policy/model/git_config.hpp"
#include "sys/path.hpp"
#include "sys/spawn.hpp"

namespace git_proxy {

UserConfig UserConfig::read(const policy::GitProxyConfig& config) {
    // Only git knows which conditional includes apply. These commands run nothing, and list none of the
    // repository's own settings.
    constexpr const char* list =
        R"(for place in --system "--file=${XDG_CONFIG_HOME:-$HOME/.config}/git/config" --global
        do timeout 20 git config "$place" --includes --list --null; done)";
    sys::Environment environment = config.environment;
    if (!config.repository_config.empty()) environment["GIT_DIR"] = sys::parent(config.repository_config);
    Settings settings;
    for (const auto& entry : sys::split(
             sys::run_and_capture({"/bin/sh", {"sh", "-c", list}, environment, {-1, sys::captured, -1}}).text,
             '\0'))
        settings.emplace_back(sys::before(entry, '\n'), sys::after(entry, '\n'));

    const held::State state =
        config.held_directory.empty() ? held::State{} : held::read_state(config.held_directory);
    if (const auto item = state.items.find(config.repository_config); item != state.items.end())
        for (const auto& line : policy::parse_git_config(
                 held::find_file(item->second.accepted, "").value_or(held::File{}).bytes))
            if (!line.name.ends_with(".url") || !sys::contains(item->second.unreviewed_urls, line.value))
                settings.emplace_back(line.name, line.value);
    return UserConfig(settings);
}

std::string UserConfig::get(const std::string& name) const {
    std::string last;
    for (const auto& [key, value] : settings_)
        if (key == name) last = value;
    return last;
}

std::optional<std::string> UserConfig::rewritten(const std::string& url, const std::string& key) const {
    constexpr std::string_view section = "url.";
    std::optional<std::string> result;
    size_t longest = 0;
    for (const auto& [name, prefix] : settings_) {
        if (!sys::glob_matches("url.*." + key, name) || !url.starts_with(prefix) || prefix.size() <= longest)
            continue;
        longest = prefix.size();
        result = name.substr(section.size(), name.rfind('.') - section.size()) + url.substr(longest);
    }
    return result;
}

bool UserConfig::has_remote(const policy::GitRemote& remote, bool pushes) const {
    return std::ranges::any_of(settings_, [&](const auto& setting) {
        const auto& [name, url] = setting;
        const bool is_url = sys::glob_matches("remote.*.url", name);
        const bool counts = pushes ? sys::glob_matches("remote.*.pushurl", name) ||
                                         (is_url && get(name.substr(0, name.rfind('.')) + ".pushurl").empty())
                                   : is_url || sys::glob_matches("submodule.*.url", name);
        if (!counts) return false;
        const std::string fetched = rewritten(url, "insteadof").value_or(url);
        return policy::GitRemote::parse(pushes && is_url ? rewritten(url, "pushinsteadof").value_or(fetched)
                                                         : fetched) == remote;
    });
}

} // namespace git_proxy
