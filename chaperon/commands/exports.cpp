#include "chaperon/commands/exports.hpp"

namespace chaperon {
namespace {

// A comma in quotes does not separate. The quotes stay, as they do with Slurm.
sys::Strings items_of(const std::string& list) {
    sys::Strings items{""};
    char quote = 0;
    for (const char c : list) {
        if (quote == 0 ? c == '"' || c == '\'' : c == quote) quote = quote == 0 ? c : '\0';
        if (c == ',' && quote == 0)
            items.emplace_back();
        else
            items.back() += c;
    }
    return items;
}

} // namespace

sys::Environment exported(const sys::Environment& environment, const std::string& list) {
    sys::Environment result;
    for (const auto& item : items_of(list)) {
        if (sys::lower(item) == "all") {
            for (const auto& [name, value] : environment) result[name] = value;
        } else if (const size_t equals = item.find('='); equals != std::string::npos) {
            result[item.substr(0, equals)] = item.substr(equals + 1);
        } else if (environment.contains(item)) {
            result[item] = environment.at(item);
        }
    }
    for (const auto& [name, value] : environment)
        if (name.starts_with("SLURM_")) result[name] = value;
    return result;
}

bool wants_login(const std::string& list) { return sys::lower(list) != "all" && sys::lower(list) != "nil"; }

} // namespace chaperon
