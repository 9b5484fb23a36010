#include "policy/model/login.hpp"

#include "sys/error.hpp"
#include "sys/path.hpp"

#include <nlohmann/json.hpp>

namespace policy {

sys::Strings Login::secrets() const {
    sys::Strings pointers = sys::concat(keys, {access_token, refresh_token, id_token});
    std::erase(pointers, "");
    return pointers;
}

std::string Login::placeholder(const std::string& pointer) const {
    return sys::cat("agent-sandbox-", agent, "-", sys::leaf(pointer), placeholder_ending);
}

std::string Login::masked(const std::string& pointer, const std::string& secret) const {
    const bool is_jwt = secret.starts_with("eyJ") && std::ranges::count(secret, '.') == 2;
    return (is_jwt ? secret.substr(0, secret.rfind('.') + 1) : "") + placeholder(pointer);
}

std::string text_at(const sys::Json& json, const std::string& pointer) {
    const sys::Json::json_pointer place(pointer);
    return json.contains(place) && json[place].is_string() ? json[place].get<std::string>() : "";
}

std::string with_placeholders(const std::string& text, const std::vector<Login>& logins) {
    if (logins.empty() || sys::trim(text).empty()) return text;
    std::optional<sys::Json> json = sys::parse_object(text, true);
    if (!json) sys::fail("it is not a JSON object, so its secrets cannot be taken out");
    bool has_secrets = false;
    for (const auto& login : logins)
        for (const auto& pointer : login.secrets())
            if (const std::string secret = text_at(*json, pointer); !secret.empty()) {
                (*json)[sys::Json::json_pointer(pointer)] = login.masked(pointer, secret);
                has_secrets = true;
            }
    return has_secrets ? sys::to_text(*json, 2) : text;
}

} // namespace policy
