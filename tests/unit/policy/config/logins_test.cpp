#include "policy/wire/saved_keys.hpp"
#include "policy/wire/ticket.hpp"
#include "sys/file.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

namespace {

constexpr const char* key = "made-up-key-0123456789";

// Empty if the key is passed in as it is.
std::string servers_for(const std::string& base_url, const std::string& config = "") {
    FakeHost host;
    host.environment.insert({{"ANTHROPIC_API_KEY", key}, {"ANTHROPIC_BASE_URL", base_url}});
    host.add_file(FakeHost::user_file, config);
    const policy::Plan plan = host.plan();
    const bool is_inside = plan.variables.applied_to(host.environment).at("ANTHROPIC_API_KEY") == key;
    CHECK(plan.injection.readable.contains("$ANTHROPIC_API_KEY") == is_inside);
    return is_inside ? "" : sys::join(host.load().policy.credentials.at(0).hosts, " ");
}

} // namespace

TEST_CASE(
    "an API key stays outside if the gateway can stand in for its server, and is otherwise said not to") {
    CHECK(servers_for("") == "api.anthropic.com:443");
    CHECK(servers_for("HTTPS://me:pw@LLM.test:8443/v1?a") == "api.anthropic.com:443 llm.test:8443");
    CHECK(servers_for("http://[fd00::1]") == "api.anthropic.com:443 http://[fd00::1]:80");
    CHECK(servers_for("https://10.0.0.1") == "");
    CHECK(servers_for("https://*.lab.test") == "");
    CHECK(servers_for("", "logins = 'inside'") == "");
    CHECK(servers_for("", "sandbox_env = ['COPY=$ANTHROPIC_API_KEY']") == "");
    CHECK_FALSE(policy::is_among("http://a.lab.test:443", {"*.lab.test:443"}));
}

TEST_CASE("a base URL counts in the user's settings, unless a sandbox can write those") {
    FakeHost host;
    host.environment["OPENAI_API_KEY"] = key;
    host.add_file(
        "/usr/share/agents/codex.toml",
        "home_seeded_files = ['.codex/config.toml']\n[agent]\nlogin_variables = ['OPENAI_API_KEY']");
    host.add_file(
        "/home/alice/.codex/config.toml",
        "# openai_base_url = 'https://old.test'\r\n[model_providers.lab]\r\nbase_url = "
        "\"https://llm.test/v1\"\r\n"
        "env_key = 'OPENAI_API_KEY'\r\n[model_providers.other]\nbase_url = 'https://other.test'\n"
        "[mcp_servers.a.env]\nOPENAI_BASE_URL = 'https://mcp.test'\nJIRA_BASE_URL = 'https://10.0.0.5'\n");
    CHECK(sys::join(host.load().policy.credentials.at(0).hosts, " ") ==
          "api.openai.com:443 *.api.openai.com:443 llm.test:443");
    host.add_file(FakeHost::user_file, "home_writable = ['.codex']");
    CHECK(host.load().policy.credentials.at(0).hosts.back() != "llm.test:443");
}

TEST_CASE("a login file loses its secrets however it was saved, and a JWT keeps its claims") {
    const policy::Login login{.agent = "a", .keys = {"/key"}, .access_token = "/t/access"};
    const std::string shown =
        policy::with_placeholders("\xef\xbb\xbf{\"k\\u0065y\": \"hunter2\",\r\n\"t\": {\"access\": "
                                  "\"eyJh.claims.hunter2\"}, \"plan\": \"max\"}",
                                  {login});
    CHECK_FALSE(sys::includes(shown, "hunter2"));
    CHECK(sys::includes(shown, "eyJh.claims.agent-sandbox-a-access-not-the-real-secret"));
    CHECK(sys::includes(shown, "max"));
    CHECK_FAILS(policy::with_placeholders("{\"key\": \"hunter2\"", {login}), "not a JSON object");
}

TEST_CASE("a credential's requests cover a path only if every server would read it alike") {
    const sys::Strings requests{"post /repos/lab/*/pulls", "* api.test/data/**"};
    const auto covers = [&](const char* method, const char* host, const char* target) {
        return policy::covers_request(requests, method, host, target);
    };
    CHECK(covers("POST", "b.test", "/repos/lab/tool/pulls?draft=1"));
    CHECK(covers("PUT", "api.test", "/data/a%20b/c"));
    CHECK_FALSE(covers("GET", "b.test", "/repos/lab/tool/pulls"));
    CHECK_FALSE(covers("GET", "b.test", "/data/a"));
    for (const char* target : {"/repos/lab/a/b/pulls", "/repos/lab/a%2Fb/pulls", "/repos/lab/tool/pulls/1",
                               "/database", "/data/../a", "/data/%2e%2e/a", "/data/%252e%252e/a",
                               "/data/..;/a", "/data/..\\a", "/data//a", "/repos/lab/a#/pulls"})
        CHECK_FALSE_MESSAGE(covers("POST", "api.test", target), target);
    for (const char* request :
         {"/a", "GET a", "GET /a?b", "GET /a/**/b", "GET /a**", "GET https://a/b", "GET,PUT /a"})
        CHECK_FAILS(policy::check_request(request), "must be a method and a path");
}

TEST_CASE("a version 1 ticket with logins, a launch's port and saved keys opens") {
    const policy::Session session = policy::decode_session(
        "agent-sandbox ticket "
        "1\n325:37:34:11:home_access17:14:4:read3:f:11:12:id2:/p2:/h2:/c2:/s4:2:/o2:/b2:/"
        "e0:245:32:AGENT_SANDBOX_SESSION_LAUNCH_KEY3:1:k33:AGENT_SANDBOX_SESSION_LAUNCH_PORT6:4:400028:AGENT_"
        "SANDBOX_SESSION_LOGINS81:78:75:1:a1:f1:27:5:h:4437:5:GET "
        "/4:2:/k2:/a2:/r2:/i2:/e2:/t2:/s1:u1:c1:l1:q1:m1:132:AGENT_SANDBOX_SESSION_SAVED_KEYS9:7:2:/f1:s");
    CHECK(std::tie(session.launch_port, session.launch_key) == std::tuple(4000, "k"));
    CHECK(session.saved_keys == policy::SavedKeys{"/f", "s"});
    CHECK(session.logins == std::vector<policy::Login>{{"a",
                                                        "f",
                                                        policy::Login::Place::outside,
                                                        {"h:443"},
                                                        {"GET /"},
                                                        {"/k"},
                                                        "/a",
                                                        "/r",
                                                        "/i",
                                                        "/e",
                                                        "/t",
                                                        "/s",
                                                        "u",
                                                        "c",
                                                        "l",
                                                        "q",
                                                        "m",
                                                        true}});
}

TEST_CASE("a version 1 file of saved keys opens") {
    const sys::Fd file =
        sys::memory_file("keys", "agent-sandbox keys 1\n" + sys::from_base64("7/J6W7+HBE6Gzdc7ywLulA"));
    CHECK(policy::load_keys({sys::fd_path(file.get()), std::string(32, 'k')}) ==
          sys::Environment{{"KEY", "secret"}});
}
