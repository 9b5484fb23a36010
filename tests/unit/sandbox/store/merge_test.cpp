#include "sandbox/store/merge.hpp"
#include "sys/text.hpp"
#include "tests/unit/failure_of.hpp"

namespace {

std::string merged(const std::string& original, const std::string& host, const std::string& inside) {
    return sandbox::merge_changes(original, host, inside).value_or("conflict");
}

std::string merged_json(const std::string& original, const std::string& host, const std::string& inside) {
    return sys::join(sys::words(merged(original, host, inside)), "");
}

} // namespace

TEST_CASE("changes to different lines are merged, and changes to one line are not") {
    CHECK(merged("a\nb\nc\n", "A\nb\nc\n", "a\nb\nc\nd\n") == "A\nb\nc\nd\n");
    CHECK(merged("a\nb\nc\n", "a\nb\n", "b\nc\n") == "b\n");
    CHECK(merged("a\n", "host\n", "inside\n") == "conflict");
    CHECK(merged("", "[t]\nx = 1\n", "[t]\ny = 2\n") == "conflict");
}

TEST_CASE("JSON is merged member by member, and the host wins") {
    CHECK(merged_json(R"({"a":1,"b":1,"c":1})", R"({"a":2,"b":1})", R"({"a":3,"b":3,"c":1,"d":3})") ==
          R"({"a":2,"b":3,"d":3})");
    CHECK(merged_json(R"({"l":[1,2]})", R"({"l":[2,3]})", R"({"l":[1,2,4]})") == R"({"l":[2,3,4]})");
    CHECK(merged("{}", R"({"a":1})", "not JSON") == "conflict");
}

TEST_CASE("half of a surrogate pair survives a merge") {
    CHECK(merged_json("{}", R"({"a":"\ud83d"})", R"({"b":"\\ud83d\ude00\ud83d\ude00"})") ==
          R"({"a":"\ud83d","b":"\\ud83d\ude00😀"})");
}
