#include "audit/redaction.hpp"
#include "tests/unit/failure_of.hpp"

#include <map>

TEST_CASE("log lines lose known secrets, and the values of fields that are named like one") {
    audit::keep_out_of_logs("known-value");
    for (const auto& [line, expected] : std::map<std::string, std::string>{
             {"a known-value b", "a [REDACTED] b"},
             {"GET /a?api_key=abc&page=2", "GET /a?api_key=[REDACTED]&page=2"},
             {"Authorization: Bearer abc def", "Authorization: Bearer [REDACTED] def"},
             {R"({"access_token": "abc"})", R"({"access_token": "[REDACTED]"})"},
             {"srun 'tool' '--token' 'abc' 'x'", "srun 'tool' '--token' '[REDACTED]' 'x'"},
             {"the token has run out", "the token has run out"}})
        CHECK(audit::redacted(line) == expected);
}
