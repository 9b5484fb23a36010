#include "launcher/editor/messages.hpp"

#include "sys/error.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

#include <nlohmann/json.hpp>

namespace launcher {
namespace {

using sys::Json;

// These only show something to the user, or ask them.
constexpr const char* allowed_methods =
    "session/update session/request_permission elicitation/create elicitation/complete auth/status_update "
    "_auth/status_update quota/status_update $/cancel_request";
constexpr int method_not_found = -32601, internal_error = -32603;
constexpr size_t most_quoted = 200, most_values = 200'000;

Json with_only(const Json& object, const char* names) {
    Json kept = Json::object();
    for (const auto& name : sys::words(names))
        if (object.contains(name)) kept[name] = object.at(name);
    return kept;
}

// For the other kinds of login, the editor runs a command with arguments and variables that the agent names.
bool is_done_by_agent(const Json& login) {
    return login.is_object() && login.value("type", Json("agent")) == "agent" &&
           !login.contains(Json::json_pointer("/_meta/terminal-auth"));
}

// Some editors ignore the case of names.
void filter_logins(Json& object) {
    for (auto member = object.begin(); member != object.end(); ++member) {
        if (sys::lower(member.key()).starts_with("authmethod") && member->is_structured()) {
            Json kept = Json::array();
            for (const auto& login : *member)
                if (is_done_by_agent(login))
                    kept.push_back(with_only(login, "id methodId type name description"));
            *member = std::move(kept);
        } else if (member->is_object()) {
            filter_logins(*member);
        }
    }
}

// At least the number of values in that JSON, each of which takes far more memory than its text.
size_t count_values(std::string_view text) {
    size_t count = 1;
    bool is_quoted = false;
    for (size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
        if (text[at] == '"') is_quoted = !is_quoted;
        if (!is_quoted && sys::includes("[{,", text[at])) ++count;
    }
    return count;
}

std::string error_for(const Json& message, int code, const char* text) {
    Json answer = with_only(message, "jsonrpc id");
    if (answer.value("id", Json()).is_structured()) answer["id"] = nullptr;
    answer["error"] = {{"code", code}, {"message", text}};
    return sys::to_text(answer);
}

Judgement judge_call(const Json& message) {
    const Json& method = message.at("method");
    if (method.is_string() && sys::is_one_of(method.get<std::string>(), allowed_methods))
        return {.for_editor = sys::to_text(with_only(message, "jsonrpc id method params"))};
    // The protocol lets an editor ignore a notification that it does not know, and agents send some of their
    // own.
    if (!message.contains("id")) return {};
    return {.for_agent =
                error_for(message, method_not_found, "the sandbox keeps this method from the editor"),
            .problem = sys::cat("it calls ", sys::trim(sys::to_text(method)).substr(0, most_quoted))};
}

} // namespace

bool serves_editor(const sys::Strings& command) {
    const auto has_any = [&](const char* words) {
        return std::ranges::any_of(command, [&](const auto& it) { return sys::is_one_of(it, words); });
    };
    if (command.empty() || has_any("--help -h --version --cli") ||
        (command.size() > 1 && command[1] == "login"))
        return false;
    const std::string program = sys::leaf(command[0]);
    const bool runs_another = sys::is_one_of(program, "npx bunx uvx env");
    // A version may follow the name.
    const auto is_adapter = [](const std::string& word) {
        const std::string name = sys::leaf(word);
        return name.substr(0, name.find_first_of("@=")).ends_with("-acp");
    };
    return is_adapter(program) || (runs_another && std::ranges::any_of(command, is_adapter)) ||
           has_any("--acp --acp=true --experimental-acp") ||
           (has_any("acp") && (runs_another || sys::is_one_of(program, "opencode goose kimi kiro-cli")));
}

std::string for_agent(const std::string& line) {
    const Json::json_pointer offers("/params/clientCapabilities");
    auto message = sys::includes(line, "clientCapabilities") ? sys::parse_object(line) : std::nullopt;
    if (!message || !message->contains(offers) || !message->at(offers).is_object()) return line + "\n";
    for (const char* name : {"fs", "terminal"}) message->at(offers).erase(name);
    return sys::to_text(*message);
}

Judgement judge_agents_line(const std::string& line) {
    if (sys::trim(line).empty()) return {};
    if (count_values(line) > most_values)
        sys::fail("a message from the agent has more than the limit of ", most_values, " values");
    const auto message = sys::parse_object(line);
    if (!message) return {.problem = "it is no JSON object: " + line.substr(0, most_quoted)};
    if (message->contains("method")) return judge_call(*message);
    Json answer = with_only(*message, "jsonrpc id result error");
    // Some editors take a list for an object, member by member.
    if (std::ranges::any_of(answer, &Json::is_array))
        return {.for_editor =
                    error_for(answer, internal_error, "the sandbox passes on no answer that is a list")};
    filter_logins(answer);
    return {.for_editor = sys::to_text(answer)};
}

} // namespace launcher
