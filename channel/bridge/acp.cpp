#include "channel/bridge/acp.hpp"

#include "build_config.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

#include <utility>

#include <nlohmann/json.hpp>

namespace channel {
namespace {

using sys::Json;
using Kind = AcpEvent::Kind;
constexpr int protocol_version = 1, method_not_found = -32601;
constexpr size_t max_id_size = 1024, max_skips_reported = 3, max_unfinished = 100;

// The answer "always" could leave a rule in the project's settings, which would hold outside too.
Json permission_in(const Json& options) {
    for (const char* kind : {"allow_once", "allow_always"})
        for (const auto& option : options)
            if (text_at(option, "/kind") == kind)
                return {{"outcome", "selected"}, {"optionId", text_at(option, "/optionId")}};
    return {{"outcome", "cancelled"}};
}

} // namespace

const Json& member(const Json& json, const char* pointer) {
    static const Json none;
    const Json::json_pointer path(pointer);
    return json.contains(path) ? json.at(path) : none;
}

std::string text_at(const Json& json, const char* pointer) {
    const Json& found = member(json, pointer);
    if (found.is_number_integer()) return found.dump();
    return found.is_string() ? found.get<std::string>() : "";
}

AcpClient::AcpClient(std::string directory, std::string conversation)
    : directory_(std::move(directory)), conversation_(std::move(conversation)) {
    call(Phase::initializing, "initialize",
         {{"protocolVersion", protocol_version},
          {"clientCapabilities",
           {{"fs", {{"readTextFile", false}, {"writeTextFile", false}}}, {"terminal", false}}},
          {"clientInfo", {{"name", "agent-sandbox"}, {"version", build::version}}}});
}

void AcpClient::send(Json message) {
    message["jsonrpc"] = "2.0";
    output += sys::to_text(message);
}

void AcpClient::call(Phase phase, const char* method, const Json& parameters) {
    phase_ = phase;
    send({{"id", ++last_id_}, {"method", method}, {"params", parameters}});
}

void AcpClient::open(Phase phase, const char* method) {
    Json parameters{{"cwd", directory_}, {"mcpServers", Json::array()}};
    if (phase == Phase::resuming) parameters["sessionId"] = conversation_;
    call(phase, method, parameters);
}

void AcpClient::prompt(const std::string& text) {
    skipped_ = 0;
    unfinished_titles_.clear();
    is_cancelled_ = false;
    has_prompted_ = true;
    const Json block{{"type", "text"}, {"text", text}};
    call(Phase::working, "session/prompt", {{"sessionId", conversation_}, {"prompt", Json::array({block})}});
}

void AcpClient::cancel() {
    is_cancelled_ = true;
    send({{"method", "session/cancel"}, {"params", {{"sessionId", conversation_}}}});
}

void AcpClient::skip(const std::string& why) {
    if (++skipped_ <= max_skips_reported) events_.push_back({Kind::malformed, why});
}

std::vector<AcpEvent> AcpClient::take(std::string_view bytes) {
    while (!bytes.empty()) {
        const size_t end = std::min(bytes.find('\n'), bytes.size());
        if (!is_oversized_ && line_.size() + end > max_line_size) {
            is_oversized_ = true;
            skip(sys::cat("it is larger than the limit of ", max_line_size >> 20, " MiB"));
        }
        if (!is_oversized_) line_ += bytes.substr(0, end);
        if (end == bytes.size()) break;
        bytes.remove_prefix(end + 1);
        std::string line;
        line.swap(line_); // which frees the memory of a long one
        if (!std::exchange(is_oversized_, false) && !sys::trim(line).empty()) take_line(line);
    }
    return std::exchange(events_, {});
}

void AcpClient::take_line(const std::string& line) {
    const Json message = sys::parse_object(line).value_or(Json());
    const bool is_awaited =
        phase_ != Phase::idle && phase_ != Phase::failed && member(message, "/id") == last_id_;
    if (message.contains("method") && message.contains("id")) {
        take_request(message);
    } else if (message.contains("method")) {
        // While it loads a conversation, an agent repeats all of that.
        if (has_prompted_ && text_at(message, "/method") == "session/update" &&
            text_at(message, "/params/sessionId") == conversation_)
            take_update(member(message, "/params/update"));
    } else if (is_awaited && !member(message, "/error").is_null()) {
        const Json& details = member(message, "/error/data");
        take_error(text_at(message, "/error/message") +
                   (details.is_null() ? "" : " " + sys::to_text(details)));
    } else if (is_awaited) {
        take_result(member(message, "/result"));
    } else {
        skip(sys::cat(message.is_null() ? "it is no JSON object: " : "it answers no call: ",
                      line.substr(0, 200)));
    }
}

void AcpClient::take_request(const Json& message) {
    const Json& id = message.at("id");
    if (id.is_structured() || text_at(message, "/id").size() > max_id_size) {
        skip("its id is no number or short string");
    } else if (text_at(message, "/method") == "session/request_permission") {
        const Json outcome = permission_in(is_cancelled_ ? Json() : member(message, "/params/options"));
        send({{"id", id}, {"result", {{"outcome", outcome}}}});
    } else {
        send({{"id", id},
              {"error", {{"code", method_not_found}, {"message", "this client has no such method"}}}});
    }
}

void AcpClient::take_update(const Json& update) {
    const std::string kind = text_at(update, "/sessionUpdate");
    if (kind == "tool_call" || kind == "tool_call_update") take_tool_call(update, kind == "tool_call");
    if (kind != "agent_message_chunk") return;
    const std::string type = text_at(update, "/content/type");
    events_.push_back({Kind::text, type == "text" ? text_at(update, "/content/text")
                                                  : sys::cat("(", type, " is not shown)")});
}

// Claude Code announces a call before it has the input, with a title like "Terminal". Its line waits for a
// better one.
void AcpClient::take_tool_call(const Json& update, bool is_new) {
    const std::string id = text_at(update, "/toolCallId").substr(0, max_id_size);
    const std::string title = text_at(update, "/title").substr(0, max_id_size);
    const auto found = unfinished_titles_.find(id);
    if (is_new && member(update, "/rawInput") == Json::object() && text_at(update, "/status") == "pending" &&
        unfinished_titles_.size() < max_unfinished) {
        unfinished_titles_[id] = title;
    } else if (is_new) {
        events_.push_back({Kind::tool, title});
    } else if (found != unfinished_titles_.end() &&
               ((!title.empty() && title != found->second) ||
                sys::is_one_of(text_at(update, "/status"), "in_progress completed failed"))) {
        events_.push_back({Kind::tool, title.empty() ? found->second : title});
        unfinished_titles_.erase(found);
    }
}

void AcpClient::take_result(const Json& result) {
    if (phase_ == Phase::working) {
        phase_ = Phase::idle;
        events_.push_back({Kind::turn_ended, text_at(result, "/stopReason")});
    } else if (phase_ != Phase::initializing) {
        if (phase_ == Phase::opening) conversation_ = text_at(result, "/sessionId");
        if (conversation_.empty() || conversation_.size() > max_id_size) {
            take_error("its answer has no usable sessionId");
            return;
        }
        phase_ = Phase::idle;
        events_.push_back({Kind::ready, not_resumed_});
    } else if (member(result, "/protocolVersion") != protocol_version) {
        take_error("it does not speak version 1 of the Agent Client Protocol");
    } else if (!conversation_.empty() &&
               member(result, "/agentCapabilities/sessionCapabilities/resume").is_object()) {
        open(Phase::resuming, "session/resume");
    } else if (!conversation_.empty() && member(result, "/agentCapabilities/loadSession") == true) {
        open(Phase::resuming, "session/load");
    } else {
        if (!conversation_.empty()) not_resumed_ = "this agent cannot do that";
        open(Phase::opening, "session/new");
    }
}

void AcpClient::take_error(const std::string& text) {
    if (phase_ == Phase::resuming) {
        not_resumed_ = text.empty() ? "it gave no reason" : text;
        open(Phase::opening, "session/new");
        return;
    }
    events_.push_back({phase_ == Phase::working ? Kind::turn_failed : Kind::failed, text});
    phase_ = phase_ == Phase::working ? Phase::idle : Phase::failed;
}

} // namespace channel
