#include "chaperon/scope/unmask.hpp"

#include <nlohmann/json.hpp>

namespace chaperon {
namespace {

using Json = Document;

// A step's id is text in some releases, and an object in others.
std::optional<unsigned long> job_in(const Json& record) {
    if (record.is_string()) return job_of(record.get<std::string>());
    if (record.is_number_unsigned()) return record.get<unsigned long>();
    for (const char* key : {"job_id", "step_id", "id"})
        if (record.is_object() && record.contains(key)) return job_in(record[key]);
    return std::nullopt;
}

// The controller's records have these expanded from 23.02, until 25.05 gave that keys of its own.
FileStyle::Form form_of_standard_keys(const Json& record, const FileStyle& style) {
    const bool is_pattern = record.contains("stdout_expanded") || style.slurm_release() < 2302;
    return is_pattern ? FileStyle::Form::stored : FileStyle::Form::expanded;
}

struct Unmasker {
    const KnownJob& job;
    FileStyle style;
    FileStyle::Form standard_form;

    void visit(const std::string& key, Json& value) {
        if (value.is_structured())
            for (const auto& item : value.items()) visit(item.key(), item.value());
        if (!value.is_string()) return;
        const std::string shown = value;
        constexpr std::string_view suffix = "_expanded";
        const bool expanded = key.ends_with(suffix);
        auto field = field_named(expanded ? key.substr(0, key.size() - suffix.size()) : key);
        if (!field && !slurm::find_tag(shown).empty()) field = Field::comment; // accounting calls it "job"
        if (!field || (shown.empty() && field != Field::error)) return;
        style.form = expanded ? FileStyle::Form::expanded : FileStyle::Form::pattern;
        if (key.starts_with("standard_")) style.form = standard_form;
        value = unmask(*field, shown, job, style).value_or("");
    }
};

void unmask_lists(Json& document, const Scope& scope, const FileStyle& style) {
    for (const char* list : {"jobs", "steps"}) {
        if (!document.contains(list)) continue;
        Json kept = Json::array();
        for (Json& record : document[list]) {
            const KnownJob* job = scope.find(job_in(record));
            if (job == nullptr) continue;
            Unmasker unmasker{*job, style, form_of_standard_keys(record, style)};
            unmasker.style.directory =
                record.value("current_working_directory", record.value("working_directory", ""));
            if (job->tag) unmasker.visit("", record);
            // 25.05 expands only what the controller has stored, which is no default.
            if (record.contains("stdout_expanded") && record.value("standard_output", "-").empty())
                record["stdout_expanded"] = "";
            kept.push_back(std::move(record));
        }
        document[list] = std::move(kept);
    }
}

} // namespace

DocumentFilter unmask_jobs(const Scope& scope, const FileStyle& style) {
    return [&scope, style](Json& document) { unmask_lists(document, scope, style); };
}

} // namespace chaperon
