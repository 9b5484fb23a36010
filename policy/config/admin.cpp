#include "policy/config/admin.hpp"

#include "sys/error.hpp"

namespace policy {
namespace {

Values set_by_admin(const Policy& admin, Key key) {
    Values values = admin.list(key);
    std::erase_if(values, [](const Value& value) { return !value.admin; });
    return values;
}

void restore_scalar(const Setting& setting, Value& value, const Policy& admin, sys::Strings& warnings) {
    const Value& required = admin.value(setting);
    const bool fixed = sys::contains(admin.texts("locked"), setting.name) || setting.rule == Rule::admin_only;
    const bool capped = setting.rule == Rule::ceiling && amount_of(required.text) > 0;
    const bool floor =
        (setting.rule == Rule::hardens || setting.rule == Rule::floor || capped) && required.admin;
    if (!fixed && !floor) return;
    // The value counts as the admin's even if the user has made it stricter, so a backend must enforce it.
    value.admin = true;
    const bool stricter = capped
                              ? amount_of(value.text) > 0 && amount_of(value.text) < amount_of(required.text)
                              : strictness(setting, value.text) > strictness(setting, required.text);
    if (!fixed &&
        (stricter || (setting.rule == Rule::floor && amount_of(value.text) > amount_of(required.text))))
        return;
    if (value.text != required.text)
        warnings.push_back(sys::cat(reason_of(setting, value), " cannot be ", value.text, ": the admin ",
                                    fixed ? "locked it to " : "requires ", !fixed && capped ? "at most " : "",
                                    required.text));
    value = required;
    value.admin = true;
}

void restore_entries(const Setting& setting, Values& values, const Policy& admin, sys::Strings& warnings) {
    for (const auto& entry : set_by_admin(admin, setting)) {
        const auto found = std::ranges::find(values, entry.text, &Value::text);
        if (found != values.end()) {
            *found = entry;
            continue;
        }
        if (setting.rule == Rule::enforced)
            warnings.push_back(
                sys::cat(entry.text, " stays in ", reason_of(setting, entry), ": the admin set it"));
        values.push_back(entry);
    }
}

// A ticket could mark any entry as the admin's. So an entry keeps the mark only if this host's admin file has
// it.
void verify_admin_marks(const Setting& setting, Values& values, const Policy& admin) {
    const Values admins = set_by_admin(admin, setting);
    for (auto& value : values)
        value.admin = std::ranges::find(admins, value.text, &Value::text) != admins.end();
}

void keep_only_admins(const Setting& setting, Values& values, const Policy& admin, sys::Strings& warnings) {
    for (const auto& value : values)
        if (!sys::contains(admin.texts(setting), value.text))
            warnings.push_back(sys::cat(value.text, " in ", reason_of(setting, value),
                                        " is ignored: only the admin may set it here"));
    values = admin.list(setting);
}

void keep_within_admins(const Setting& setting, Values& values, const Policy& admin, sys::Strings& warnings) {
    const sys::Strings allowed = admin.texts(setting);
    std::erase_if(values, [&](const Value& value) {
        if (allowed.empty() || sys::contains(allowed, value.text)) return false;
        warnings.push_back(sys::cat(value.text, " in ", reason_of(setting, value),
                                    " is ignored: the admin allows only ", sys::join(allowed, ", ")));
        return true;
    });
    if (values.empty()) values = admin.list(setting);
}

// The list keeps both the admin's parents and the user's, and a project must lie under one of each.
void add_admin_parents(const Setting& setting, Values& values, const Policy& admin) {
    const Values admins = set_by_admin(admin, setting);
    if (admin.list(setting).empty()) values.clear();
    if (admins.empty() || values.empty()) return;
    std::erase_if(values, [&](const Value& value) { return sys::contains(admins, value); });
    for (auto& value : values) value.admin = false;
    sys::append(values, admins);
}

} // namespace

void enforce(Policy& policy, const Policy& admin, sys::Strings& warnings) {
    for (const auto& setting : settings) {
        Values& values = policy.list(setting);
        if (!setting.is_list())
            restore_scalar(setting, values.at(0), admin, warnings);
        else if (setting.rule == Rule::enforced || setting.rule == Rule::admin_only)
            restore_entries(setting, values, admin, warnings);
        else if (setting.rule == Rule::admin_wins)
            keep_only_admins(setting, values, admin, warnings);
        else if (setting.rule == Rule::subset)
            keep_within_admins(setting, values, admin, warnings);
        else if (setting.rule == Rule::narrows)
            add_admin_parents(setting, values, admin);
        else
            verify_admin_marks(setting, values, admin);
    }
}

} // namespace policy
