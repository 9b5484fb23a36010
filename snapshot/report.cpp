#include "snapshot/report.hpp"

#include "snapshot/contents.hpp"
#include "sys/diff.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

#include <charconv>
#include <set>

#include <nlohmann/json.hpp>

namespace snapshot {
namespace {

bool is_directory(const Difference& difference) {
    const Entry* entry = difference.now != nullptr ? difference.now : difference.before;
    return entry != nullptr && entry->is_directory();
}

const char* kind_of(const Difference& difference) {
    if (difference.before == nullptr) return "added";
    if (difference.now == nullptr) return "deleted";
    return difference.has_same_content ? "mode" : "modified";
}

std::string name_of(const Difference& difference) {
    return difference.path + (is_directory(difference) ? "/" : "");
}

bool is_git_bookkeeping(const std::string& path) {
    const std::string name = in_git_directory(path);
    return is_git_path(path) && !sys::is_one_of(name, "HEAD packed-refs config objects/info/alternates") &&
           (!sys::is_one_of(sys::before(name, '/'), "refs reftable hooks") || name.ends_with(".sample"));
}

std::string octal(mode_t mode) {
    std::array<char, 8> digits{};
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), mode & ALLPERMS, 8).ptr};
}

} // namespace

std::vector<Difference> worth_showing(const std::vector<Difference>& differences) {
    std::set<std::string> parents;
    for (const auto& difference : differences)
        if (!is_git_bookkeeping(difference.path)) parents.insert(directory_of(difference.path));
    std::vector<Difference> shown;
    std::ranges::copy_if(differences, std::back_inserter(shown), [&](const Difference& it) {
        const bool is_implied = (it.before == nullptr || it.now == nullptr) && is_directory(it) &&
                                (parents.contains(it.path) || is_git_path(it.path));
        return !is_implied &&
               (!is_git_bookkeeping(it.path) || (!it.is_restorable && !is_git_object(it.path)));
    });
    return shown;
}

std::string as_list(const std::vector<Difference>& differences) {
    constexpr size_t width = 10;
    std::string text;
    for (const auto& difference : differences)
        text += sys::cat(sys::padded(kind_of(difference), width), sys::printable(name_of(difference)),
                         difference.is_restorable ? "" : "  (the snapshot has no copy)", "\n");
    return text;
}

std::string as_patch(const Tree& tree, const Store& store, const Difference& difference) {
    const auto& [path, before, now, same_content, is_restorable] = difference;
    std::string text;
    if (before != nullptr && now != nullptr && (before->mode & ALLPERMS) != (now->mode & ALLPERMS))
        text =
            sys::cat("mode ", octal(before->mode), " -> ", octal(now->mode), " ", sys::printable(path), "\n");
    const auto content = [&](const Entry* entry) -> std::optional<std::string> {
        if (entry == nullptr || entry->is_directory()) return std::nullopt;
        if (!entry->is_file()) return sys::cat("a link to ", entry->target, "\n");
        return entry == before ? store.content_of(*entry) : read_content(tree, path);
    };
    std::string diff;
    if (is_restorable && !same_content)
        sys::error_of([&] { diff = sys::unified_diff(path, content(before), content(now)); });
    return text + (diff.empty() && (text.empty() || !same_content) ? as_list({difference}) : diff);
}

std::string as_json(const Tree& tree, const Store& store, const Record& record,
                    const std::vector<Difference>& differences, bool with_patches) {
    sys::Json changes = sys::Json::array();
    for (const auto& difference : differences) {
        changes.push_back({{"path", name_of(difference)},
                           {"change", kind_of(difference)},
                           {"restorable", difference.is_restorable}});
        if (with_patches) changes.back()["patch"] = as_patch(tree, store, difference);
    }
    return sys::to_text({{"session", record.session}, {"changes", changes}}, 2);
}

std::string describe(const Record& record) {
    const auto seconds = static_cast<time_t>(record.time / 1000);
    tm parts{};
    std::array<char, 32> time{};
    const size_t size = strftime(time.data(), time.size(), "%F %R", localtime_r(&seconds, &parts));
    return sys::cat("session ", record.session, " (", record.command, ", ",
                    std::string_view(time.data(), size), ")");
}

std::string some_of(const sys::Strings& paths) {
    constexpr std::ptrdiff_t most = 3;
    const std::ptrdiff_t more = std::ssize(paths) - most;
    return more <= 0
               ? sys::join(paths, ", ")
               : sys::cat(sys::join({paths.begin(), paths.begin() + most}, ", "), " and ", more, " more");
}

} // namespace snapshot
