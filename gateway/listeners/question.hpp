// The parser for the question in a DNS query.
#pragma once

#include <optional>
#include <string>

namespace gateway {

struct Question {
    std::string name;
    int type = 0;
    size_t end = 0; // in the query
};

// None unless QUERY is a plain DNS query for one name.
std::optional<Question> question_of(const std::string& query);

} // namespace gateway
