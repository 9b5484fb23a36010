// The output of --json and --yaml. The real client always prints JSON, which is filtered and written anew.
#pragma once

#include <functional>
#include <string>

#include <nlohmann/json_fwd.hpp>

namespace chaperon {

using Document = nlohmann::ordered_json;
using DocumentFilter = std::function<void(Document&)>;

// FILTER may be empty.
std::string filter_document(const std::string& json, const DocumentFilter& filter, bool as_yaml);

// Drops the other users from what sdiag prints.
DocumentFilter only_user(unsigned long uid);

} // namespace chaperon
