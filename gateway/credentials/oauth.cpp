// A token file is a JSON object: refresh_token, perhaps client_secret, and then access_token and expires_at.
#include "audit/redaction.hpp"
#include "gateway/credentials/secrets.hpp"
#include "gateway/filter/inspector.hpp"
#include "gateway/io/connection.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <filesystem>

#include <fcntl.h>
#include <nlohmann/json.hpp>

namespace gateway {
namespace {

using Json = nlohmann::json;
constexpr Duration timeout{30'000};
constexpr size_t max_size = 64U << 10;
constexpr std::time_t margin = 30, usual_lifetime = 3600, longest_lifetime = 1L << 30;

std::string text_in(const Json& object, const char* key) {
    return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

std::time_t seconds_in(const Json& object, const char* key, std::time_t otherwise) {
    if (object.contains(key) && object[key].is_number())
        return static_cast<std::time_t>(std::clamp(object[key].get<double>(), 0.0, 4e9));
    return static_cast<std::time_t>(sys::to_number(text_in(object, key)).value_or(otherwise));
}

// A server may accept each refresh token only once, so sessions take turns. Such a lock works over NFS.
Task<sys::Fd> lock(std::string path) {
    sys::Fd file = sys::open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
    struct flock whole{};
    whole.l_type = F_WRLCK;
    for (const auto deadline = Clock::now() + 4 * timeout; fcntl(file.get(), F_OFD_SETLK, &whole) < 0;) {
        if ((errno != EAGAIN && errno != EACCES) || Clock::now() > deadline)
            sys::fail_errno("cannot lock ", path);
        co_await pause(Duration(20));
    }
    co_return file;
}

std::string form_of(const policy::Credential::OAuth& oauth, const Json& tokens) {
    std::string form = "grant_type=refresh_token";
    if (!oauth.client_id.empty() && !oauth.basic_auth)
        form += "&client_id=" + sys::percent_encoded(oauth.client_id);
    for (const char* key : {"refresh_token", "client_secret"})
        if (const std::string value = text_in(tokens, key); !value.empty()) {
            audit::keep_out_of_logs(value);
            if (!oauth.basic_auth || key != std::string_view("client_secret"))
                form += sys::cat("&", key, "=", sys::percent_encoded(value));
        }
    return form;
}

Task<std::string> post(const policy::Credential::OAuth& oauth, const Json& tokens, const Dialler& dialler,
                       TlsContexts& tls) {
    const auto url = split_url(oauth.token_url);
    Head request{"POST", url.second.starts_with('/') ? url.second : "/" + url.second};
    request.fields = {{"Host", url.first},
                      {"Content-Type", "application/x-www-form-urlencoded"},
                      {"Accept", "application/json"}};
    if (oauth.basic_auth)
        request.set("Authorization", "Basic " + sys::to_padded_base64(sys::cat(
                                                    sys::percent_encoded(oauth.client_id), ":",
                                                    sys::percent_encoded(text_in(tokens, "client_secret")))));
    const std::string form = form_of(oauth, tokens);
    const Response response = co_await ask_server(request, form, oauth.allow_private, dialler, tls);
    // The agent reads this error, so it quotes nothing of the server's answer.
    if (response.head.status != 200)
        sys::fail(oauth.token_url, " answered ", response.head.status,
                  "; the refresh_token may have run out");
    co_return response.body;
}

void take_answer(Json& tokens, const std::string& body) {
    const Json answer = Json::parse(body, nullptr, false);
    if (text_in(answer, "access_token").empty()) sys::fail("the server's answer holds no access_token");
    for (const char* key : {"access_token", "refresh_token"})
        if (!text_in(answer, key).empty()) tokens[key] = answer[key];
    tokens["expires_at"] =
        std::time(nullptr) + std::min(seconds_in(answer, "expires_in", usual_lifetime), longest_lifetime);
}

} // namespace

Task<Response> ask_server(Head request, std::string body, bool allow_private, const Dialler& dialler,
                          TlsContexts& tls) {
    const sys::HostAndPort server = sys::host_and_port(request.get("host"));
    const policy::Destination destination = policy::Destination::of(server.host, server.port.value_or(443));
    Dialler::Outbound outbound = co_await dialler.dial_for_itself(destination, allow_private);
    Connection connection(std::move(outbound.socket));
    const Tls client = tls.as_client(policy::plain_name(server.host));
    co_await connection.start_tls(client);
    for (const char* name : {"connection", "transfer-encoding", "expect", "upgrade"}) request.erase(name);
    request.set("content-length", "0");
    co_await connection.ask(request, body);
    MessageParser parser(MessageParser::Kind::response);
    Response response;
    response.head = co_await connection.read_head(parser, timeout);
    response.body = co_await connection.read_whole_body(parser, max_size, timeout);
    co_return response;
}

Task<Secret> access_token(const policy::Credential& credential, std::string refused, const Dialler& dialler,
                          TlsContexts& tls) {
    const std::string path = std::filesystem::canonical(credential.from);
    const std::string lock_path = path + ".lock";
    const sys::Fd turn = co_await lock(lock_path);
    Json tokens = Json::parse(sys::read_regular(sys::open_exact(path), max_size, path), nullptr, false);
    if (text_in(tokens, "refresh_token").empty())
        sys::fail(path, " must be a JSON object with a refresh_token");
    const auto good_until = [&] { return Clock::from_time_t(seconds_in(tokens, "expires_at", 0) - margin); };
    if (const std::string token = text_in(tokens, "access_token");
        token.empty() || token == refused || Clock::now() >= good_until()) {
        const std::string answer = co_await post(credential.oauth, tokens, dialler, tls);
        take_answer(tokens, answer);
        sys::replace_file(sys::open_exact(sys::parent(path)).get(), sys::leaf(path), tokens.dump(2) + "\n");
    }
    Secret secret{text_in(tokens, "access_token"), good_until()};
    co_return secret;
}

} // namespace gateway
