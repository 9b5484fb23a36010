#include "launcher/reports.hpp"

#include "policy/config/render.hpp"
#include "sys/error.hpp"

#include <nlohmann/json.hpp>

namespace launcher {
namespace {

using Json = nlohmann::ordered_json;
using Kind = policy::Mount::Kind;
using sys::padded;

std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

std::string origin_of(const policy::Value& value) { return value.is_default() ? "default" : value.origin; }

const char* name_of(const policy::Mount& mount) {
    switch (mount.kind) {
    case Kind::read_only: return "read-only";
    case Kind::writable: return "writable";
    case Kind::device: return "device";
    case Kind::scratch: return "scratch";
    case Kind::sealed: return "empty";
    case Kind::text: return mount.source.empty() ? "empty" : "generated";
    case Kind::lasting: return "lasting";
    case Kind::held: return "held";
    case Kind::lasting_copy:
    case Kind::copy:
    case Kind::copy_over: return "copy";
    case Kind::link: return "link";
    default: return "private";
    }
}

const char* name_of(Verdict verdict) {
    using enum Verdict;
    return std::map<Verdict, const char*>{
        {ok, "ok"},     {note, "note"},     {problem, "PROBLEM"},   {works, "works"},
        {held, "held"}, {absent, "absent"}, {untested, "untested"}, {failed, "FAILED"}}
        .at(verdict);
}

Json json_of(const policy::Setting& setting, const policy::Value& value) {
    Json typed = value.text;
    if (setting.type == policy::Type::flag) typed = value.text == "true";
    if (setting.type == policy::Type::number) typed = std::stoul(value.text);
    if (setting.type == policy::Type::decimal) typed = policy::amount_of(value.text);
    return {{"value", typed}, {"origin", origin_of(value)}, {"admin", value.admin}};
}

Json json_of(const policy::Credential& credential) {
    using Source = policy::Credential::Source;
    Json section{{"hosts", credential.hosts}, {"env", credential.variables}, {"in_url", credential.in_url}};
    if (credential.source == Source::file) section["from_file"] = credential.from;
    if (credential.source == Source::command) section["from_command"] = credential.from;
    if (credential.source == Source::oauth)
        section.update({{"oauth.token_file", credential.from},
                        {"oauth.token_url", credential.oauth.token_url},
                        {"oauth.client_id", credential.oauth.client_id},
                        {"oauth.allow_private", credential.oauth.allow_private},
                        {"oauth.basic_auth", credential.oauth.basic_auth}});
    if (!credential.requests.empty()) section["requests"] = credential.requests;
    return section;
}

Json json_of(const Prepared& prepared, const sys::Strings& command) {
    const policy::Plan& plan = prepared.plan;
    Json mounts = Json::array();
    for (const auto& mount : plan.layout.mounts)
        mounts.push_back({{"path", mount.path}, {"access", name_of(mount)}, {"rule", mount.reason.text}});
    sys::Strings created;
    for (const auto& creation : plan.creations) created.push_back(creation.path);
    return {{"command", command},
            {"project", prepared.session.project},
            {"backend", policy::name_of(plan.backend)},
            {"network", plan.network.mode_name()},
            {"private_ipc", plan.private_ipc},
            {"process_limit", plan.own_limits.processes},
            {"mounts", mounts},
            {"pinned", plan.layout.pins},
            {"created", created},
            {"removed_variables", plan.variables.removed},
            {"set_variables", sys::to_entries(plan.variables.set)},
            {"modules", prepared.session.policy.texts("sandbox_modules")},
            {"denied_syscalls", plan.denied_syscalls},
            {"warnings", prepared.warnings}};
}

std::string text_of(const Json& value) {
    return sys::printable(value.is_string() ? value.get<std::string>() : value.dump());
}

} // namespace

std::string show_policy(const policy::Policy& policy, bool json) {
    constexpr size_t width = 52;
    Json object;
    std::string text;
    for (const auto& setting : policy::settings) {
        const std::string name(setting.name);
        const auto line = [&](const std::string& start, const policy::Value& value) {
            text += sys::printable(sys::cat(padded(start, width), "# ", origin_of(value))) + "\n";
        };
        if (!setting.is_list()) {
            object[name] = json_of(setting, policy.value(setting));
            line(sys::cat(name, " = ", policy::toml_scalar(setting, policy.text(setting))),
                 policy.value(setting));
            continue;
        }
        object[name] = Json::array();
        text += name + (policy.list(setting).empty() ? " = [" : " = [\n");
        for (const auto& value : policy.list(setting)) {
            object[name].push_back(json_of(setting, value));
            line(sys::cat("    ", policy::toml_string(value.text), ","), value);
        }
        text += "]\n";
    }
    object["credential"] = Json::array();
    for (const auto& credential : policy.credentials) {
        if (credential.is_api_key()) continue;
        Json section = json_of(credential);
        text +=
            sys::printable(padded("[[credential]]", width) + "# " + credential.origin).insert(0, "\n") + "\n";
        for (const auto& item : section.items())
            text += sys::cat(
                item.key(), " = ",
                sys::printable(item.value().dump(-1, ' ', false, Json::error_handler_t::replace)), "\n");
        section["origin"] = credential.origin;
        object["credential"].push_back(section);
    }
    return json ? dump(object) : text;
}

std::string show_check(const Prepared& prepared, bool json) {
    const sys::Strings& warnings = prepared.warnings;
    if (json) return dump({{"project", prepared.session.project}, {"warnings", warnings}});
    return sys::cat("The config is valid for ", sys::printable(prepared.session.project), ", with ",
                    sys::counted(warnings.size(), "warning"), ".\n");
}

std::string show_plan(const Prepared& prepared, const sys::Strings& command, bool json) {
    Json plan = json_of(prepared, command);
    if (json) return dump(plan);
    plan.erase("warnings"); // they go to stderr
    std::string text;
    for (const auto& item : plan.items()) {
        const Json& value = item.value();
        if (value.empty()) continue;
        text += sys::replace_all(item.key(), "_", " ") + ":";
        for (const auto& part : value) {
            if (part.is_object())
                text += sys::cat("\n  ", padded(text_of(part["access"]), 11),
                                 padded(text_of(part["path"]), 44), text_of(part["rule"]));
            else
                text += (item.key() == "set_variables" ? "\n  " : " ") + text_of(part);
        }
        text += "\n";
    }
    return text;
}

std::string show_explanation(const policy::Explanation& explanation, bool json) {
    const auto& [target, verdict, meaning, rule, advice, line, file, write_line, request] = explanation;
    if (json)
        return dump({{"target", target},
                     {"verdict", verdict},
                     {"meaning", meaning},
                     {"rule", rule.text},
                     {"advice", advice},
                     {"line", line},
                     {"file", file},
                     {"write_line", write_line},
                     {"request", request}});
    std::string text = sys::printable(sys::cat(target, ": ", verdict, " (", meaning, ")")) + "\n";
    text += sys::cat("  rule: ", sys::printable(rule), "\n");
    if (!advice.empty()) text += sys::cat("  ", sys::printable(advice), line.empty() ? "\n" : ":\n");
    if (!line.empty()) text += sys::cat("    ", sys::printable(line), "\n");
    if (!write_line.empty())
        text += sys::cat("  or, to make it writable too:\n    ", sys::printable(write_line), "\n");
    if (!request.empty())
        text += sys::cat("  a running sandbox can ask for it, with no new launch:\n    ",
                         sys::printable(request), "\n");
    return text;
}

std::string show_findings(const Findings& findings, bool json) {
    const auto failures = std::ranges::count_if(findings, &Finding::is_failure);
    size_t width = 0;
    for (const auto& finding : findings) width = std::max(width, finding.check.size() + 2);
    Json rows = Json::array();
    std::string text;
    for (const auto& [check, verdict, detail, remedy] : findings) {
        rows.push_back({{"check", check},
                        {"verdict", sys::lower(name_of(verdict))},
                        {"detail", detail},
                        {"remedy", remedy}});
        text += sys::cat(padded(name_of(verdict), 10), padded(check, width), sys::printable(detail), "\n");
        if (!remedy.empty()) text += sys::cat(padded("", 12 + width), sys::printable(remedy), "\n");
    }
    if (json) return dump({{"failures", failures}, {"findings", rows}});
    return sys::cat(text, "\n", failures == 0 ? "No" : sys::cat(failures),
                    failures == 1 ? " failure.\n" : " failures.\n");
}

} // namespace launcher
