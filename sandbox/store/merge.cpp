#include "sandbox/store/merge.hpp"

#include "sys/json_text.hpp"
#include "sys/text.hpp"

#include <set>

#include <nlohmann/json.hpp>

namespace sandbox {
namespace {

using sys::Json;

void merge_json(const Json& original, const Json& host, Json& inside) {
    if (original == host) return;
    if (host.is_array() && inside.is_array()) {
        Json items = host;
        std::set<Json> known(host.begin(), host.end());
        known.insert(original.begin(), original.end());
        for (const auto& item : inside)
            if (known.insert(item).second) items.push_back(item);
        inside = std::move(items);
    } else if (host.is_object() && inside.is_object()) {
        const Json before = original.is_object() ? original : Json::object();
        for (const auto& member : before.items())
            if (!host.contains(member.key())) inside.erase(member.key());
        for (const auto& member : host.items())
            if (const Json was = before.value(member.key(), Json()); was != member.value())
                merge_json(was, member.value(), inside[member.key()]);
    } else {
        inside = host;
    }
}

// The one stretch of the original's lines that holds all of a side's changes, and what replaces it.
struct Change {
    std::ptrdiff_t start = 0, end = 0;
    sys::Strings lines;
};

Change change_between(const sys::Strings& original, const sys::Strings& changed) {
    const auto [from, to] = std::ranges::mismatch(original, changed);
    const auto [from_end, to_end] = std::mismatch(original.rbegin(), std::make_reverse_iterator(from),
                                                  changed.rbegin(), std::make_reverse_iterator(to));
    return {from - original.begin(), from_end.base() - original.begin(), {to, to_end.base()}};
}

std::optional<std::string> merge_lines(sys::Strings lines, const sys::Strings& host,
                                       const sys::Strings& inside) {
    Change first = change_between(lines, host);
    Change second = change_between(lines, inside);
    if (std::tie(second.start, second.end) < std::tie(first.start, first.end)) std::swap(first, second);
    // Two additions that begin alike may both open the same table, which TOML forbids.
    const std::set<std::string> others(second.lines.begin(), second.lines.end());
    const auto is_in_second = [&](const std::string& line) {
        return line.starts_with('[') && others.contains(line);
    };
    if (first.end > second.start || std::ranges::any_of(first.lines, is_in_second)) return std::nullopt;
    for (const Change* change : {&second, &first})
        lines.insert(lines.erase(lines.begin() + change->start, lines.begin() + change->end),
                     change->lines.begin(), change->lines.end());
    return sys::join(lines, "\n") + "\n";
}

} // namespace

std::optional<std::string> merge_changes(const std::string& original, const std::string& host,
                                         const std::string& inside) {
    const auto before = sys::parse_object(original.empty() ? "{}" : original, true);
    const auto outside = sys::parse_object(host, true);
    if (!before || !outside) return merge_lines(sys::lines(original), sys::lines(host), sys::lines(inside));
    auto result = sys::parse_object(inside, true);
    if (!result) return std::nullopt;
    merge_json(*before, *outside, *result);
    return sys::to_text(*result, 2);
}

} // namespace sandbox
