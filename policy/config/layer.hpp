// A layer is what one config file, profile or command line says. Layers merge into a Policy.
#pragma once

#include "policy/model/agent.hpp"
#include "policy/model/login.hpp"
#include "policy/model/policy.hpp"
#include "sys/environment.hpp"

#include <optional>

namespace policy {

inline constexpr size_t max_config_size = size_t{1} << 20;
inline constexpr int max_config_depth = 32;

struct Assignment {
    const Setting* setting;
    Values values; // variables are not expanded yet
    bool replace = false;
    std::string origin;
};

// A table of a config file's, with the keys of any table in it joined on by dots.
struct Section {
    enum class Kind : std::uint8_t { text, flag, list };
    struct Field {
        Kind kind = Kind::text;
        sys::Strings texts;
    };
    std::map<std::string, Field> fields;
    std::string origin;
};

struct Layer {
    std::vector<Assignment> assignments;
    std::optional<Values> match; // patterns of the projects that it is for
    sys::Strings unknown;        // a message for each key that is no setting
    std::optional<Agent> agent = {};
    std::string agent_origin = {};
    std::vector<Section> credentials = {};
    // These are from the [agent] section too.
    std::vector<Conversations> conversations = {};
    std::string directory_variable = {};
    std::vector<Login> logins = {};
    std::string runs = {}; // the profile that this one adds to
    std::optional<Section> channel = {};
};

// FILE is the name that messages and origins use.
Layer parse_toml(std::string_view text, const std::string& file);
// The length of the string that TEXT starts with, quotes included. An unclosed one ends with its line.
size_t toml_string_length(std::string_view text);
// The config syntax of the bash tool. It is parsed, never run.
Layer parse_shell(std::string_view text, const std::string& file);
// Checks the size and encoding of either, and drops a byte order mark and carriage returns.
std::string plain_text(std::string_view text, const std::string& file);

enum class Author : std::uint8_t { admin, user, profile };

// What a layer's text can refer to.
struct Context {
    Author author = Author::user;
    std::string home;
    sys::Environment variables;
};

// Expands a leading `~`, `$NAME`, `${NAME}` and `$$`. An unset variable is an error unless UNSET_OK.
std::string expand(std::string_view text, const Context& context, bool unset_ok = false);

// Merges LAYER into POLICY. The admin's rules are enforced afterwards; see admin.hpp.
void merge(Policy& policy, const Layer& layer, const Context& context, sys::Strings& warnings);

} // namespace policy
