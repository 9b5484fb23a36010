#include "gateway/credentials/logins.hpp"

#include "audit/log.hpp"
#include "gateway/filter/inspector.hpp"
#include "sys/clock.hpp"

#include <nlohmann/json.hpp>

namespace gateway {
namespace {

using policy::Login;
using policy::text_at;
using sys::Json;
// The agents refresh a token five minutes before it expires.
constexpr long margin = 360;
constexpr size_t max_exchanges = 16;

// The members of a token endpoint's answer, each with its place in the file.
std::map<std::string, std::string> tokens_of(const Login& login) {
    return {{"access_token", login.access_token},
            {"refresh_token", login.refresh_token},
            {"id_token", login.id_token}};
}

bool is_form(const Head& request) { return !sys::includes(sys::lower(request.get("content-type")), "json"); }

Json fields_of(const Head& request, const std::string& body) {
    if (!is_form(request)) return sys::parse_object(body).value_or(Json::object());
    Json fields = Json::object();
    for (const auto& field : sys::split(sys::replace_all(body, "+", " "), '&'))
        fields[sys::percent_decoded(sys::before(field, '='))] = sys::percent_decoded(sys::after(field, '='));
    return fields;
}

// It is written anew, so that the token is in no place from which the server might send it back.
std::string refresh_body(const Head& request, const Json& asked, const std::string& token) {
    Json fields{{"refresh_token", token}};
    for (const std::string name : {"grant_type", "client_id", "client_secret", "scope"})
        if (const std::string value = text_at(asked, "/" + name); !value.empty()) fields[name] = value;
    sys::Strings form;
    for (const auto& field : fields.items())
        form.push_back(sys::cat(field.key(), "=", sys::percent_encoded(field.value().get<std::string>())));
    return is_form(request) ? sys::join(form, "&") : sys::to_text(fields);
}

double number_at(const Json& json, const std::string& pointer) {
    const Json::json_pointer place(pointer);
    return json.contains(place) && json[place].is_number() ? std::clamp(json[place].get<double>(), 0.0, 1e14)
                                                           : 0;
}

// By the file, or else by the access token's own claim.
long seconds_left(const Login& login, const Json& content) {
    double end = number_at(content, login.expires_at) / 1000;
    if (login.expires_at.empty())
        sys::error_of([&] {
            const std::string claims = sys::split(text_at(content, login.access_token), '.').at(1);
            end = number_at(
                Json::parse(sys::from_base64(sys::replace_all(sys::replace_all(claims, "-", "+"), "_", "/"))),
                "/exp");
        });
    return static_cast<long>(end) - static_cast<long>(sys::seconds_now());
}

// What the token endpoint would have said, for tokens that someone else has just refreshed.
Json answer_from(const Login& login, const Json& content) {
    Json answer{{"token_type", "Bearer"}, {"expires_in", seconds_left(login, content)}};
    for (const auto& [name, pointer] : tokens_of(login))
        if (const std::string token = text_at(content, pointer); !token.empty()) answer[name] = token;
    sys::Strings scopes;
    if (const Json::json_pointer place(login.scopes); !place.empty() && content.contains(place))
        for (const auto& scope : content[place])
            if (scope.is_string()) scopes.push_back(scope);
    if (!scopes.empty()) answer["scope"] = sys::join(scopes, " ");
    return answer;
}

Json changes_from(const Login& login, const Json& answer) {
    Json changes = Json::object();
    for (const auto& [name, pointer] : tokens_of(login))
        if (!text_at(answer, "/" + name).empty()) changes[pointer] = answer[name];
    if (const auto lifetime = static_cast<unsigned long>(number_at(answer, "/expires_in")); lifetime > 0)
        changes[login.expires_at] = (sys::seconds_now() + lifetime) * 1000;
    changes[login.refreshed_at] = sys::utc_time();
    changes.erase("");
    return changes;
}

std::string masked_answer(const Login& login, Json answer) {
    for (const auto& [name, pointer] : tokens_of(login))
        if (const std::string token = text_at(answer, "/" + name); !token.empty())
            answer[name] = login.masked(pointer, token);
    return sys::to_text(answer);
}

void require_writable(const Login& login) {
    if (login.is_read_only) sys::fail("the policy lets no sandbox change ", login.file, "; log in outside");
}

// The server's own words could quote the token in any encoding. Agents need only the code.
std::string refusal_from(const Json& answer) {
    std::string code = text_at(answer, "/error") + text_at(answer, "/error/code");
    if (code.size() > 40 || code.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != std::string::npos)
        code.clear();
    return sys::to_text({{"error", code.empty() ? "server_error" : code}});
}

} // namespace

Logins::Logins(const std::vector<Login>& logins, const Dialler& dialler, TlsContexts& tls)
    : files_(logins.begin(), logins.end()), dialler_(dialler), tls_(tls) {}

std::function<void()> Logins::inject(Head& request, const std::string& server, Echoes& echoes) {
    std::function<void()> on_refusal = [] {};
    for (auto& file : files_) {
        const Login& login = file.login;
        if (!policy::is_among(server, login.hosts)) continue;
        for (const auto& pointer : sys::concat(login.keys, {login.access_token})) {
            const std::string placeholder = login.placeholder(pointer);
            if (pointer.empty() || !inject_login(request, placeholder, "", false, echoes)) continue;
            check_limits(request, login.requests, "the login of " + login.agent);
            const std::string secret = text_at(file.read(), pointer);
            if (secret.empty() || !sys::is_made_of(secret, "-.~+/=")) continue;
            audit::log(audit::Event::credential_use, login.agent,
                       sys::cat("the login of ", login.agent, " is used for ", request.method, " ",
                                request.get("host"), request.target));
            inject_login(request, placeholder, secret, false, echoes);
            on_refusal = [&file, secret] {
                file.refused = secret;
                file.forget();
            };
        }
    }
    return on_refusal;
}

LoginFile* Logins::file_for(const Head& request, const std::string& server) {
    for (auto& file : files_) {
        const Login& login = file.login;
        const auto [host, path] = split_url(login.token_url);
        const bool wants_tokens = !host.empty() && server == policy::checked_host(host) &&
                                  sys::before(request.target, '?') == path && request.method == "POST";
        // However the agent spells the path, the key must not reach it.
        const bool wants_key =
            !login.key_request.empty() && policy::is_among(server, login.hosts) &&
            sys::includes(sys::lower(sys::percent_decoded(request.target)), login.key_request);
        if (wants_tokens || wants_key) return &file;
    }
    return nullptr;
}

bool Logins::may_issue_secret(const Head& request, const std::string& server) {
    return file_for(request, server) != nullptr;
}

Task<Response> Logins::exchange(Head request, std::string body, std::string server) {
    if (exchanges_ == max_exchanges) sys::fail("too many logins are under way");
    ++exchanges_;
    const std::shared_ptr<size_t> counted(&exchanges_, [](size_t* count) { --*count; });
    LoginFile& file = *file_for(request, server);
    if (file.login.key_request.empty()) co_return co_await get_tokens(file, request, body);
    co_return co_await make_key(file, request, body);
}

Task<Response> Logins::make_key(LoginFile& file, Head request, std::string body) {
    const Login& login = file.login;
    require_writable(login);
    Response response = co_await ask_server(request, body, true, dialler_, tls_);
    Json answer = sys::parse_object(response.body).value_or(Json::object());
    const std::string key = text_at(answer, "/" + login.key_member);
    if (key.empty() && response.head.status < 300)
        sys::fail("the server's answer holds no ", login.key_member);
    if (key.empty()) co_return response;
    file.write({{login.keys[0], key}});
    response.body = sys::replace_all(sys::to_text(answer), key, login.placeholder(login.keys[0]));
    co_return response;
}

Task<Response> Logins::get_tokens(LoginFile& file, Head request, std::string body) {
    const Login& login = file.login;
    const Json asked = fields_of(request, body);
    const bool refreshes = text_at(asked, "/grant_type") == "refresh_token" &&
                           text_at(asked, "/refresh_token").ends_with(login.placeholder(login.refresh_token));
    // Other programs use the same endpoint, for logins of their own.
    if (!refreshes && (text_at(asked, "/grant_type") != "authorization_code" ||
                       text_at(asked, "/client_id") != login.client_id))
        co_return co_await ask_server(request, body, true, dialler_, tls_);

    // That asks for a token that the user is to copy, and which must not replace their login.
    if (!refreshes && asked.contains("expires_in"))
        sys::fail("a long-lived token can only be made outside the sandbox");
    require_writable(login);
    const std::shared_ptr<void> turn = co_await file.await_turn();
    file.forget();
    const Json content = file.read();
    const std::string old_token = text_at(content, login.refresh_token);
    Response response{{"", "", 200, "OK"}, ""};
    if (refreshes && seconds_left(login, content) > margin &&
        text_at(content, login.access_token) != file.refused) {
        response.head.set("Content-Type", "application/json");
        response.body = masked_answer(login, answer_from(login, content));
        co_return response;
    }
    if (refreshes && !old_token.empty()) body = refresh_body(request, asked, old_token);
    request.target = sys::before(request.target, '?');
    request.set("content-type", is_form(request) ? "application/x-www-form-urlencoded" : "application/json");
    request.erase("content-encoding");
    response = co_await ask_server(request, body, true, dialler_, tls_);
    const Json answer = sys::parse_object(response.body).value_or(Json::object());
    if (!text_at(answer, "/access_token").empty()) {
        file.write(changes_from(login, answer));
        audit::log(audit::Event::credential_use, login.agent,
                   sys::cat(refreshes ? "a refreshed" : "a new", " login of ", login.agent, " is saved in ",
                            login.file));
        response.body = masked_answer(login, answer);
    } else if (response.head.status < 300) {
        sys::fail("the server's answer holds no access_token");
    } else if (refreshes) {
        response = {{"", "", response.head.status, "Refused"}, refusal_from(answer)};
        response.head.set("Content-Type", "application/json");
    }
    if (!old_token.empty())
        response.body = sys::replace_all(response.body, old_token, login.placeholder(login.refresh_token));
    co_return response;
}

Task<> Logins::await_exchanges() const {
    while (exchanges_ > 0) co_await pause(Duration(5));
}

} // namespace gateway
