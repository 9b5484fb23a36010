#include "held/git_settings.hpp"

#include "sys/error.hpp"

#include <cstring>
#include <map>
#include <utility>

namespace held {
namespace {

using policy::GitLine;
using Lines = std::vector<GitLine>;
using Settings = std::map<std::string, Lines>;

// Any value of these is harmless. A star stands for a subsection, or for the last name.
constexpr const char* harmless_names =
    "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase "
    "core.precomposeunicode "
    "core.symlinks core.autocrlf core.eol core.safecrlf core.quotepath core.sparsecheckout "
    "core.sparsecheckoutcone "
    "index.sparse extensions.objectformat extensions.refstorage extensions.worktreeconfig "
    "extensions.relativeworktrees "
    "user.name user.email init.defaultbranch pull.rebase pull.ff push.default push.autosetupremote "
    "fetch.prune "
    "merge.ff merge.conflictstyle rebase.autostash rebase.autosquash rerere.enabled gc.auto color.ui "
    "advice.* "
    "branch.*.merge branch.*.rebase branch.*.vscode-merge-base branch.*.gh-merge-base "
    "remote.*.fetch remote.*.tagopt remote.*.prune remote.*.promisor remote.*.partialclonefilter "
    "remote.*.gh-resolved "
    "submodule.active submodule.*.active submodule.*.branch "
    "lfs.repositoryformatversion lfs.*.access lfs.*.locksverify filter.lfs.required";

constexpr const char* remote_names = "branch.*.remote branch.*.pushremote remote.pushdefault";

// Only these values are harmless.
constexpr std::array harmless_lines{"filter.lfs.clean=git-lfs clean -- %f",
                                    "filter.lfs.smudge=git-lfs smudge -- %f",
                                    "filter.lfs.process=git-lfs filter-process",
                                    "submodule.*.update=checkout",
                                    "submodule.*.update=rebase",
                                    "submodule.*.update=merge",
                                    "submodule.*.update=none"};

// A push runs the hooks of the repository that it goes to. And for an SSH remote that is accepted, the git
// proxy uses the user's keys.
bool is_plain_url(const std::string& url, const PathJudge& judge) {
    if (std::ranges::any_of(judge.rewritten, [&](const auto& start) { return url.starts_with(start); }))
        return false;
    if (url.starts_with('/')) return judge.is_safe_remote(url);
    if (url.starts_with("file:///"))
        return !sys::includes(url, '%') && judge.is_safe_remote(url.substr(strlen("file://")));
    for (const std::string_view start : {"https://", "http://", "git://"})
        if (url.starts_with(start) && url.size() > start.size() && sys::is_name_character(url[start.size()]))
            return sys::is_made_of(url, "-.:/~+@") && !sys::includes(url, "::") &&
                   !sys::includes(url.substr(start.size()), '@');
    return false;
}

bool is_named(const std::string& name, std::string_view patterns) {
    return std::ranges::any_of(sys::words(patterns),
                               [&](const auto& it) { return sys::glob_matches(it, name); });
}

bool is_harmless(const GitLine& line, const PathJudge& judge) {
    const auto is = [&](std::string_view patterns) { return is_named(line.name, patterns); };
    const auto is_this = [&](const std::string& it) {
        return is(sys::before(it, '=')) && line.value == sys::after(it, '=');
    };
    if (!line.is_plain) return false;
    if (is("remote.*.url submodule.*.url")) return is_plain_url(line.value, judge);
    if (is(remote_names)) return true; // with_harmless_changes checks that the remote exists
    if (is("core.worktree")) return judge.is_safe_checkout(line.value);
    return is(harmless_names) || std::ranges::any_of(harmless_lines, is_this);
}

Settings settings_of(const Lines& lines) {
    Settings settings;
    for (const auto& line : lines)
        if (!line.name.empty()) settings[line.name].push_back(line);
    return settings;
}

bool are_same(const Lines& one, const Lines& other) {
    return std::ranges::equal(one, other, [](const GitLine& a, const GitLine& b) {
        return a.is_plain && b.is_plain ? a.value == b.value
                                        : std::tie(a.header, a.text) == std::tie(b.header, b.text);
    });
}

// With no lines for a setting that is removed.
Settings changes_between(const std::string& from, const std::string& to) {
    Settings before = settings_of(policy::parse_git_config(from));
    Settings after = settings_of(policy::parse_git_config(to));
    for (const auto& [name, lines] : before) after.try_emplace(name);
    std::erase_if(after, [&](const auto& it) { return are_same(before[it.first], it.second); });
    return after;
}

std::string applied_to(const std::string& target, const Settings& changes) {
    if (changes.empty()) return target;
    std::map<std::string, std::string> additions; // by header
    for (const auto& [name, lines] : changes)
        for (const auto& line : lines) additions[line.header] += line.text + "\n";

    std::string text;
    std::string header;  // of the present section, until it has a line
    std::string section; // the same, for as long as it lasts
    const auto add = [&](const std::string& more) {
        text += more.empty() ? "" : std::exchange(header, "") + more;
    };
    for (const auto& line : policy::parse_git_config(target)) {
        if (line.opens_section) {
            add(std::exchange(additions[section], ""));
            std::tie(section, header) = std::pair(line.header, line.name.empty() ? line.text + "\n" : "");
            if (!line.name.empty())
                text += changes.contains(line.name) ? line.header + "\n" : line.text + "\n";
        } else if (!changes.contains(line.name)) {
            add(line.text + "\n");
        }
    }
    add(std::exchange(additions[section], ""));
    for (const auto& [name, lines] : additions)
        if (!lines.empty()) text += sys::cat(name, "\n", lines);
    return text;
}

} // namespace

std::string with_changes(const std::string& target, const std::string& from, const std::string& to) {
    return target == from ? to : applied_to(target, changes_between(from, to));
}

std::string with_harmless_changes(const std::string& accepted, const std::string& changed,
                                  const PathJudge& judge) {
    constexpr std::ptrdiff_t most_new_lines = 5000;
    if (std::ranges::count(changed, '\n') - std::ranges::count(accepted, '\n') > most_new_lines)
        return accepted;
    const Settings before = settings_of(policy::parse_git_config(accepted));
    Settings changes = changes_between(accepted, changed);
    const size_t all = changes.size();
    const auto are_harmless = [&](const Lines& lines) {
        return std::ranges::all_of(lines, [&](const GitLine& line) { return is_harmless(line, judge); });
    };
    // A remote can be added, but neither removed nor sent elsewhere.
    std::erase_if(changes, [&](const auto& change) {
        const auto& [name, lines] = change;
        if (lines.empty())
            return name.starts_with("remote.") ||
                   (!is_named(name, "branch.* submodule.*") && !are_harmless(before.at(name)));

        return !are_harmless(lines) || (name.ends_with(".url") && before.contains(name));
    });
    // git takes the name of a remote that has no URL for a path, at which the agent could put a repository.
    const auto lacks_url = [&](const std::string& section) {
        return !before.contains(section + ".url") && !changes.contains(section + ".url");
    };
    const auto is_unknown = [&](const GitLine& line) {
        return line.value != "." && lacks_url("remote." + line.value);
    };
    std::erase_if(changes, [&](const auto& it) {
        if (is_named(it.first, "remote.*.*")) return lacks_url(it.first.substr(0, it.first.rfind('.')));
        return is_named(it.first, remote_names) && std::ranges::any_of(it.second, is_unknown);
    });
    const bool is_all_harmless =
        changes.size() == all && std::ranges::all_of(policy::parse_git_config(changed), &GitLine::is_plain);
    return is_all_harmless ? changed : applied_to(accepted, changes);
}

sys::Strings urls_in(const std::string& config) {
    sys::Strings urls;
    for (const auto& line : policy::parse_git_config(config))
        if (line.name.ends_with(".url")) urls.push_back(line.value);
    return urls;
}

bool have_same_settings(const std::string& one, const std::string& other) {
    return changes_between(one, other).empty();
}

} // namespace held
