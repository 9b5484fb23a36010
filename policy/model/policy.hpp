// A Policy is the value of every setting, and where each came from. It starts as the defaults.
#pragma once

#include "policy/model/credential.hpp"
#include "policy/model/settings.hpp"
#include "sys/text.hpp"

#include <map>
#include <tuple>

namespace policy {

// The origin of what the user has granted or denied while the session runs.
inline constexpr const char* live_origin = "your answer in this session";
// Only an exception with this origin opens the sandbox's own hosts by name. An agent can point any domain
// there.
inline constexpr const char* live_own_host_origin = "your answer in this session, for its own host";

struct Value {
    std::string text;
    std::string origin; // "/FILE:LINE", "--FLAG" or "$VARIABLE"; empty for a default
    bool admin = false;

    [[nodiscard]] bool is_default() const { return origin.empty(); }
    [[nodiscard]] bool is_from_file() const { return origin.starts_with('/'); }
    [[nodiscard]] bool is_live() const { return origin.starts_with(live_origin); }
    bool operator==(const Value&) const = default;
};
using Values = std::vector<Value>;

class Policy {
public:
    Policy();

    [[nodiscard]] const Values& list(Key key) const;
    [[nodiscard]] Values& list(Key key);
    [[nodiscard]] sys::Strings texts(Key key) const;
    [[nodiscard]] const Value& value(Key key) const { return list(key).at(0); }
    [[nodiscard]] const std::string& text(Key key) const { return value(key).text; }
    [[nodiscard]] bool flag(Key key) const { return text(key) == "true"; }
    [[nodiscard]] unsigned long number(Key key) const { return std::stoul(text(key)); }

    [[nodiscard]] double amount(Key key) const { return amount_of(text(key)); }

    std::vector<Credential> credentials;
    // The one whose placeholder the variable holds; null if none.
    [[nodiscard]] const Credential* credential_in(const std::string& variable) const;

    // For a policy that is about to be encoded: removes each setting that nobody has changed, unless it is
    // KEPT.
    void drop_defaults_except(const sys::Strings& kept);
    // For a policy that was decoded: fills in settings that it predates, and throws if it holds
    // anything that a config file could not have said.
    void validate();

    static auto fields(auto& self) { return std::tie(self.values_, self.credentials); }
    bool operator==(const Policy&) const = default;

private:
    std::map<std::string, Values, std::less<>> values_;
};

inline bool is_pattern(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

// Throws unless TEXT, with its variables expanded, is a valid entry of the list.
void check_entry(const Setting& setting, const std::string& text);

// The rule behind a mount, a restriction or a denial. Its text is only for people: decide by its source.
struct Reason {
    enum class Source : std::uint8_t { built_in, default_value, config };

    std::string text;
    Source source = Source::built_in;

    Reason(const char* built_in_rule = "") : text(built_in_rule) {}
    explicit Reason(std::string words, Source from = Source::built_in)
        : text(std::move(words)), source(from) {}
    operator std::string_view() const { return text; }
    // For one entry of a list, as in "ENTRY in KEY (ORIGIN)".
    [[nodiscard]] Reason for_entry(std::string_view entry) const;
    static auto fields(auto& self) { return std::tie(self.text, self.source); }
};

// Its text is "KEY (ORIGIN)".
Reason reason_of(Key key, const Value& value);

} // namespace policy
