#include "policy/wire/ticket.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

namespace {

constexpr const char* section = "[[credential]]\nhosts = ['a.test']\nenv = 'KEY'\n";

policy::Session session_with(FakeHost& host, const std::string& config) {
    host.add_file(FakeHost::user_file, config);
    return host.load();
}

} // namespace

TEST_CASE("a malformed credential is an error that names the cause") {
    for (const auto& [config, cause] : std::map<std::string, const char*>{
             {"[credential]\nenv = 'A'", "double brackets"},
             {"[[credential]]\nenv = 'A'", "needs hosts and env"},
             {"[[credential]]\nenv = 'A'\nhosts = ['*']", "must be a name"},
             {"[[credential]]\nenv = 'A'\nhosts = ['*.com']", "must be a name"},
             {"[[credential]]\nenv = 'A'\nhosts = ['10.0.0.1']", "must be a name"},
             {"[[credential]]\nenv = 'A'\nhosts = ['https://a.test']", "must be a name"},
             {"[[credential]]\nenv = 'A B'\nhosts = ['a.test']", "no name of a variable"},
             {"credentials = ['gitlab']", "choose from github"},
             {sys::cat(section, "from_file = '/a'\nfrom_command = 'b'"), "only one of"},
             {sys::cat(section, "from_file = 'relative'"), "absolute path"},
             {sys::cat(section, "home_access = 'read'"), "settings stand above it"},
             {sys::cat(section, "oauth = {token_file = '/a', token_url = 'http://a.test'}"), "https://"}}) {
        FakeHost host;
        const std::string& text = config;
        CHECK_FAILS(session_with(host, text), cause);
    }
}

TEST_CASE("a credential is for its hosts and ports alone") {
    FakeHost host;
    const auto credential =
        session_with(host,
                     "[[credential]]\nhosts = ['A.test.', '*.b.test:8443']\nenv = 'KEY'\nfrom_file = '/k'")
            .policy.credentials.at(0);
    CHECK(policy::is_among("a.test:443", credential.hosts));
    CHECK(policy::is_among("x.b.test:8443", credential.hosts));
    for (const char* name : {"xa.test", "x.a.test", "a.test.evil", "b.test", "xb.test"}) {
        CHECK_FALSE(policy::is_among(sys::cat(name, ":443"), credential.hosts));
        CHECK_FALSE(policy::is_among(sys::cat(name, ":8443"), credential.hosts));
    }
    CHECK_FALSE(policy::is_among("a.test:80", credential.hosts));
}

TEST_CASE("a section replaces the preset for its variable, and a ticket carries it without any secret") {
    FakeHost host;
    host.environment["GH_TOKEN"] = host.environment["HF_TOKEN"] = "made-up-secret-value";
    policy::Session session =
        session_with(host, "credentials = ['github', 'huggingface']\nsandbox_env = ['A=$HF_TOKEN']\n"
                           "[[credential]]\npreset = 'github'\nfrom_file = '~/key'");
    session.id = "abc";
    REQUIRE(session.policy.credentials.size() == 2);
    CHECK(session.policy.credential_in("GITHUB_TOKEN")->from == "/home/alice/key");
    CHECK(policy::decode_session(policy::encode_session(session)) == session);
    CHECK(policy::encode_session(session).find("made-up") == std::string::npos);
}
