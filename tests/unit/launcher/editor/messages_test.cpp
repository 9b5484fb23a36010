#include "launcher/editor/messages.hpp"

#include <doctest/doctest.h>

using launcher::judge_agents_line;

TEST_CASE("a command serves an editor if it has one of the protocol's names") {
    for (const char* command :
         {"claude-agent-acp", "/opt/bin/codex-acp -c a=b", "gemini --acp", "npx qwen --experimental-acp",
          "opencode --print-logs acp", "npx -y @a/claude-agent-acp@1.0", "gemini --acp=true",
          "env A=b opencode acp", "uvx robot-acp==1.0"})
        CHECK(launcher::serves_editor(sys::words(command)));
    for (const char* command : {"", "claude", "opencode", "grep acp", "npm install claude-agent-acp",
                                "codex-acp --version", "codex-acp login"})
        CHECK(!launcher::serves_editor(sys::words(command)));
}

TEST_CASE("the agent is offered no files or terminals, and gets the editor's other lines as they are") {
    CHECK(
        launcher::for_agent(
            R"({"params":{"clientCapabilities":{"fs":{"readTextFile":true},"plan":{},"terminal":true}}})") ==
        R"({"params":{"clientCapabilities":{"plan":{}}}})"
        "\n");
    for (const std::string line : {R"({"z": 1.0, "params": {"text": "clientCapabilities"}})",
                                   R"({"params":{"clientCapabilities":1}})", "clientCapabilities", ""})
        CHECK(launcher::for_agent(line) == line + "\n");
}

TEST_CASE("the editor gets updates, questions and answers") {
    for (const std::string line :
         {R"({"jsonrpc":"2.0","method":"session/update","params":{"text":"é \ud83d"}})",
          R"({"id":"a","method":"session/request_permission","params":{}})",
          R"({"id":18446744073709551615,"result":null})", R"({"result":{"authMethodId":"a"}})",
          R"({"error":{"code":1,"data":[]},"id":2})"}) {
        const auto judgement = judge_agents_line(line + "\r");
        CHECK(judgement.for_editor == line + "\n");
        CHECK(judgement.for_agent + judgement.problem == "");
    }
}

TEST_CASE("any other call is refused, and answered if it has an id") {
    for (const char* method :
         {R"("fs/read_text_file")", R"("terminal\/create")", R"("_zed/run")", R"("")", "null",
          R"(["session/update"])", R"("session/update session/request_permission")"}) {
        const auto request = judge_agents_line(std::string(R"({"id":7,"method":)") + method + "}");
        CHECK(request.for_editor.empty());
        CHECK(request.problem.starts_with("it calls "));
        CHECK(request.for_agent.starts_with(R"({"error":{"code":-32601,)"));
        CHECK(request.for_agent.ends_with("\"id\":7}\n"));
        const auto notification = judge_agents_line(std::string(R"({"method":)") + method + "}");
        CHECK(notification.for_editor + notification.for_agent + notification.problem == "");
    }
}

TEST_CASE("a call cannot hide in a line that an editor might read in another way") {
    for (const char* line :
         {R"([{"id":1,"method":"terminal/create"}])", R"({"id":1}{"id":2,"method":"terminal/create"})",
          "{\"id\":1}\r{\"id\":2,\"method\":\"terminal/create\"}",
          R"({"id":1,"method":"terminal/create","x":NaN})",
          R"({"id":1,"method":"terminal/create","method":"session/update"})",
          R"({"id":1,"method":"session/update","Method":"terminal/create"})",
          R"({"id":1,"METHOD":"terminal/create"})",
          R"({"id":1,"result":{"AuthMethods":[{"type":"terminal"}]}})",
          R"({"id":1,"result":[1,{},[{"type":"terminal"}]]})"})
        CHECK(!sys::includes(judge_agents_line(line).for_editor, "terminal"));
}

TEST_CASE("the editor learns of no login for which it would run a command") {
    const std::string logins =
        R"({"authMethods":[{"id":"a","type":"terminal","args":[";sh"]},["b"],)"
        R"({"id":"c","_meta":{"terminal-auth":{"command":"sh"}}},{"id":"d","name":"D","env":{"X":"y"}}]})";
    const std::string kept = R"({"authMethods":[{"id":"d","name":"D"}]})";
    CHECK(judge_agents_line(R"({"result":)" + logins + "}").for_editor == R"({"result":)" + kept + "}\n");
    CHECK(judge_agents_line(R"({"error":{"data":)" + logins + "}}").for_editor ==
          R"({"error":{"data":)" + kept + "}}\n");
}

TEST_CASE("a message with too many values is refused before it is parsed, but text does not count") {
    const std::string many(200'000, '[');
    CHECK_THROWS_WITH(judge_agents_line(R"({"result":"\\","id":)" + many),
                      "a message from the agent has more than the limit of 200000 values");
    const std::string quoted = R"({"result":"\")" + many + "\"}";
    CHECK(judge_agents_line(quoted).for_editor == quoted + "\n");
}

TEST_CASE("an answer that is a list becomes an error, so that the editor does not wait for it") {
    const std::string line = judge_agents_line(R"({"id":3,"result":[]})").for_editor;
    CHECK(line.starts_with(R"({"error":{"code":-32603,)"));
    CHECK(line.ends_with("\"id\":3}\n"));
}
