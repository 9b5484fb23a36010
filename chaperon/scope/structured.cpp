#include "chaperon/scope/structured.hpp"

#include "sys/error.hpp"
#include "sys/text.hpp"

#include <nlohmann/json.hpp>

namespace chaperon {
namespace {

std::string json_of(const Document& value, int indent = -1) {
    return value.dump(indent, ' ', false, Document::error_handler_t::replace);
}

// In block style. A scalar is written as in JSON, which is valid YAML too.
void add_yaml(const Document& value, const std::string& indent, std::string& text) {
    for (const auto& item : value.items()) {
        const std::string& key = item.key();
        const bool is_plain = !key.empty() && sys::is_made_of(key) && sys::leading_digits(key).empty();
        text += indent + (value.is_array() ? "-" : (is_plain ? key : json_of(key)) + ":");
        if (item.value().is_structured() && !item.value().empty())
            add_yaml(item.value(), indent + "  ", text += "\n");
        else
            text += sys::cat(" ", json_of(item.value()), "\n");
    }
}

} // namespace

std::string filter_document(const std::string& json, const DocumentFilter& filter, bool as_yaml) {
    // The second is what --json=list prints.
    if (json.empty() || json.starts_with("data_parser/")) return json;
    Document document = Document::parse(json, nullptr, false);
    if (!document.is_object())
        sys::fail("Slurm's JSON cannot be read, so it cannot be limited to this sandbox's scope");
    if (filter) filter(document);
    if (!as_yaml) return json_of(document, 2) + "\n";
    std::string text = "%YAML 1.1\n---\n";
    add_yaml(document, "", text);
    return text + "...\n";
}

DocumentFilter only_user(unsigned long uid) {
    return [uid](Document& document) {
        const Document::json_pointer users("/statistics/rpcs_by_user");
        if (!document.contains(users)) return;
        Document kept = Document::array();
        for (const auto& user : document[users])
            if (user.contains("user_id") && user["user_id"] == uid) kept.push_back(user);
        document[users] = std::move(kept);
    };
}

} // namespace chaperon
