#include "policy/config/layer.hpp"
#include "policy/config/toml_edit.hpp"
#include "sys/error.hpp"
#include "tests/unit/failure_of.hpp"

#include <rapidcheck.h>

namespace {

std::string with_path(const std::string& text) {
    return policy::with_entry(text, "f", "readonly_mounts", "/new");
}

} // namespace

TEST_CASE("an entry is added where a person would put it") {
    CHECK(with_path("") == "readonly_mounts = [\"/new\"]\n");
    CHECK(with_path("readonly_mounts = []") == "readonly_mounts = [\"/new\"]");
    CHECK(with_path("'readonly_mounts' = ['/a]'] # ]\n") == "'readonly_mounts' = ['/a]', \"/new\"] # ]\n");
    CHECK(with_path("readonly_mounts = [\n  '/a',\n  # '/b'\n]\n") ==
          "readonly_mounts = [\n  '/a',\n  # '/b'\n    \"/new\",\n]\n");
    CHECK(with_path("docker = true # x\n\n[[credential]]\npreset = 'github'\n") ==
          "docker = true # x\nreadonly_mounts = [\"/new\"]\n\n[[credential]]\npreset = 'github'\n");
    CHECK(sys::includes(sys::error_of([] { with_path("readonly_mounts = ["); }), "not valid TOML"));
}

TEST_CASE("any config keeps all its text, in order, and loads with the entry") {
    const sys::Strings pieces{"# readonly_mounts = ['/x']\n",
                              "\n",
                              "match = ['''/a\nreadonly_mounts = [''']\n",
                              "docker = true\r\n",
                              "Readonly_Mounts = [ '/a' , # [\n'/b' ] \n",
                              "devices = [\n]\n",
                              "home_access = \"read\" # \"\n"};
    CHECK(rc::check([&] {
        std::string text = *rc::gen::element<std::string>("", "\xef\xbb\xbf");
        for (const auto& piece : *rc::gen::unique<sys::Strings>(4, rc::gen::elementOf(pieces))) text += piece;
        text += *rc::gen::element<std::string>("", "# end", "[[credential]]\npreset = 'github'");
        const std::string result = with_path(text);
        size_t at = 0;
        for (const char c : text) {
            at = result.find(c, at) + 1;
            RC_ASSERT(at != 0U);
        }
        RC_ASSERT(with_path(result) == result);
    }));
}
