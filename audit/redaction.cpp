#include "audit/redaction.hpp"

#include "sys/environment.hpp"

#include <array>
#include <set>

namespace audit {
namespace {

constexpr std::string_view mark = "[REDACTED]";
constexpr std::array secret_names = {"token",  "authorization", "api_key", "api-key",
                                     "apikey", "secret",        "password"};

std::set<std::string>& secrets() {
    static std::set<std::string> known;
    return known;
}

bool is_in_name(char c) { return sys::is_name_character(c) || c == '-'; }

// The length of what stands between a field's name and its value, as in `": "Bearer `; 0 if no value follows.
size_t separator_length(std::string_view rest, bool is_option) {
    const size_t length = std::min(rest.find_first_not_of("\"' =:"), rest.size());
    if (!is_option && rest.substr(0, length).find_first_of("=:") == std::string_view::npos) return 0;
    for (const std::string_view scheme : {"bearer ", "basic ", "token "})
        if (sys::lower(rest.substr(length, scheme.size())) == scheme) return length + scheme.size();
    return length;
}

} // namespace

void keep_out_of_logs(const std::string& secret) {
    if (!secret.empty()) secrets().insert(secret);
}

std::string redacted(std::string line) {
    for (const auto& secret : secrets()) line = sys::replace_all(line, secret, mark);
    std::string result;
    for (std::string_view rest = line; !rest.empty();) {
        const auto length = static_cast<size_t>(std::ranges::find_if_not(rest, is_in_name) - rest.begin());
        const std::string name = sys::lower(rest.substr(0, length));
        const bool is_secret =
            std::ranges::any_of(secret_names, [&](const char* it) { return sys::includes(name, it); }) ||
            (name == "key" && (result.ends_with('?') || result.ends_with('&')));
        const size_t lead = is_secret ? separator_length(rest.substr(length), name.starts_with("--")) : 0;
        const size_t kept = std::max<size_t>(length + lead, 1);
        result += rest.substr(0, kept);
        rest.remove_prefix(kept);
        if (lead == 0 || rest.empty()) continue;
        result += mark;
        rest.remove_prefix(std::min(rest.find_first_of(" \t\n\"'&,;"), rest.size()));
    }
    return result;
}

} // namespace audit
