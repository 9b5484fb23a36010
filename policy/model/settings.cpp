#include "policy/model/settings.hpp"

#include "policy/model/network_rule.hpp"
#include "slurm/time.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

#include <numeric>
#include <utility>

namespace policy {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char c : from) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j < row.size(); ++j) {
            const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c == to[j - 1] ? 0 : 1)});
            diagonal = std::exchange(row[j], best);
        }
    }
    return row.back();
}

sys::Strings choices_of(const Setting& setting) {
    return sys::words(setting.type == Type::flag && setting.choices.empty() ? "false true" : setting.choices);
}

constexpr std::string_view units = "KMGT";

std::string check_amount(const Setting& setting, const std::string& value) {
    const size_t end = std::min(value.find_first_not_of("0123456789."), value.size());
    std::string number = value.substr(0, end);
    const std::string unit(sys::trim(value.substr(end)));
    const size_t power = unit.empty() ? 0 : units.find(static_cast<char>(std::toupper(unit[0]))) + 1;
    const bool has_unit =
        setting.type == Type::size && power > 0 && sys::contains(sys::split(",b,ib", ','), unit.substr(1));
    if (sys::includes(number, '.')) number.erase(number.find_last_not_of('0') + 1);
    if (number.ends_with('.')) number.pop_back();
    if (!sys::to_number(sys::replace_all(number, ".", "")) || std::ranges::count(number, '.') > 1 ||
        number.starts_with('.') || (!unit.empty() && !has_unit) ||
        amount_of(number + (has_unit ? units[power - 1] : ' ')) > 1e15)
        sys::fail(setting.name, " must be ",
                  setting.type == Type::size ? "a size like 512M or 8G" : "a number like 2 or 0.5",
                  ", not \"", value, "\"");
    return has_unit ? number + units[power - 1] : number;
}

} // namespace

double amount_of(std::string_view value) {
    if (sys::includes(value, ':')) return static_cast<double>(slurm::parse_time(value).value_or(0));
    return std::stod(std::string(value)) * static_cast<double>(1ULL << (10 * (units.find(value.back()) + 1)));
}

std::string unknown_key(std::string_view name) {
    const std::string folded = sys::lower(name.substr(0, 100));
    const auto distance = [&](const Setting& setting) { return edit_distance(folded, setting.name); };
    const Setting& nearest = *std::ranges::min_element(settings, {}, distance);
    if (distance(nearest) > nearest.name.size() / 2) return sys::cat("unknown key \"", name, "\"");
    return sys::cat("unknown key \"", name, "\"; did you mean \"", nearest.name, "\"?");
}

std::string check_scalar(const Setting& setting, std::string_view text) {
    std::string value = sys::lower(sys::trim(text));
    if (value.empty()) return std::string(setting.defaults);
    if (setting.type == Type::proxy) {
        parse_upstream_proxy(sys::trim(text));
        return std::string(sys::trim(text));
    }
    if (setting.type == Type::path) {
        if (!value.starts_with('/') || sys::includes(value, '\0'))
            sys::fail(setting.name, " must be an absolute path, or start with ~");
        return std::string(sys::trim(text));
    }
    if (setting.type == Type::decimal || setting.type == Type::size) return check_amount(setting, value);
    if (setting.type == Type::time) {
        const auto seconds = slurm::parse_time(value);
        if (!seconds)
            sys::fail(setting.name, " must be a time like 8:00:00 or 2-00:00:00, or minutes, not \"", text,
                      "\"");
        return *seconds == 0 ? "0" : slurm::format_time(*seconds);
    }
    if (setting.type == Type::number) {
        const auto number = sys::to_number(value);
        if (!number || *number > 1'000'000'000)
            sys::fail(setting.name, " must be a whole number from 0 to 1000000000, not \"", text, "\"");
        return std::to_string(*number);
    }
    if (setting.type == Type::flag && sys::is_one_of(value, "1 yes on")) return "true";
    if (setting.type == Type::flag && sys::is_one_of(value, "0 no off")) return "false";
    if (!sys::contains(choices_of(setting), value))
        sys::fail(setting.name, " must be one of ", sys::join(choices_of(setting), ", "), ", not \"", text,
                  "\"");
    return value;
}

size_t strictness(const Setting& setting, std::string_view value) {
    const auto choices = choices_of(setting);
    return static_cast<size_t>(std::ranges::find(choices, value) - choices.begin());
}

} // namespace policy
