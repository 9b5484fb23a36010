#include "policy/plan/mounts/secret_filter.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

#include <rapidcheck.h>

namespace {

bool is_removed(const std::string& name, const std::string& value = "hunter2", const char* config = "") {
    FakeHost host;
    host.add_file(FakeHost::user_file, config);
    host.environment[name] = value;
    return sys::contains(host.plan().variables.removed, name);
}

std::string filtered(const std::string& text, policy::Syntax syntax, sys::Strings known = {}) {
    return policy::without_secrets(text, syntax, {}, known);
}
std::string shell(const std::string& text) { return filtered(text, policy::Syntax::shell); }
std::string code(const std::string& text) { return filtered(text, policy::Syntax::code); }
std::string other(const std::string& text) { return filtered(text, policy::Syntax::other); }

} // namespace

TEST_CASE("a variable is removed for a whole word of its name, in any case") {
    for (const auto& name : sys::words(
             "TOKEN API_KEY KAGGLE_KEY DB_PASS github_token PASSWORD SECRET secretKey DB_PWD API_KEY_2 "
             "TOKEN_GITHUB SECRET_KEY_BASE NGROK_AUTHTOKEN npm_config__auth SLACK_WEBHOOK_URL "
             "SSHPASS GH_PAT OPENROUTER_APIKEY MY_CREDENTIALS"))
        CHECK_MESSAGE(is_removed(name), name);
    for (const auto& name : sys::words(
             "TOKENIZERS_PARALLELISM KEYBOARD MONKEY BYPASS_CACHE PASSENGERS MAX_TOKENS PWD XAUTHORITY "
             "HF_TOKEN_PATH PASSWORD_STORE_DIR SORT_KEY GIT_CONFIG_KEY_0 SLURM_WCKEY GIT_AUTHOR_NAME "
             "PMI_SHARED_SECRETS KEYTIMEOUT LD_LIBRARY_PATH GOOGLE_CLOUD_PROJECT"))
        CHECK_FALSE_MESSAGE(is_removed(name), name);
    CHECK_FALSE(is_removed("SKIP_AUTH", "true"));
}

TEST_CASE("a variable is removed for a secret in its value") {
    for (const char* value :
         {"https://me:hunter2@pypi.lab/simple", "-i postgres://me:a/b@db/x", "redis://:pw@host:6379",
          "https://0123456789abcdefgh@host/r", "https://conda.lab/t/0123456789abcdefgh/main",
          "https://host/x?a=1&access_token=t", "ghp_0123456789ABCDEFghij"})
        CHECK_MESSAGE(is_removed("PLACE", value), value);
    for (const char* value : {"https://pypi.lab:8443/a@b", "ssh://git@host/r", "https://me@host/r",
                              "https://host/t/x?page=2", "hf_transformers_offline_cache"})
        CHECK_FALSE_MESSAGE(is_removed("PLACE", value), value);
    CHECK_FALSE(is_removed("PLACE", "https://me:hunter2@host", "allowed_env_vars = ['PLACE']"));
}

TEST_CASE("a user's own patterns keep their meaning") {
    const char* config = "replace = ['blocked_env_patterns']\nblocked_env_patterns = ['LAB', 'my_*/i']";
    CHECK(is_removed("LAB", "1", config));
    CHECK(is_removed("MY_FILE", "x", config));
    for (const char* name : {"lab", "LAB_X", "TOKEN"}) CHECK_FALSE(is_removed(name, "hunter2", config));
}

TEST_CASE("a shell's file loses the assignments of secrets, and nothing else") {
    for (const auto& [given, expected] : std::vector<std::pair<std::string, std::string>>{
             {"export A=1 GH_TOKEN=hunter2 B=2\r\n", "export A=1 SANDBOX_REMOVED=GH_TOKEN B=2\r\n"},
             {"if x; then DB_PASS='hun ter;2'; export DB_PASS; fi",
              "if x; then SANDBOX_REMOVED=DB_PASS; export DB_PASS; fi"},
             {"export KEY=\"line\nline\"\nls", "export SANDBOX_REMOVED=KEY\nls"},
             {"export api_key=$(echo hunter2 | rev) # note", "export SANDBOX_REMOVED=api_key # note"},
             {"# don't use OLD_TOKEN=hunter2\n", "# don't use SANDBOX_REMOVED=OLD_TOKEN\n"},
             {"alias a='run TOKEN=hunter2'; ls", "alias a='run SANDBOX_REMOVED=TOKEN'; ls"},
             {"alias a='run --password=hunter2 --api-key hunter2 x'",
              "alias a='run --password= --api-key \"\" x'"},
             {R"(curl -H "Authorization: Bearer hunter2" x)", R"(curl -H "Authorization: " x)"},
             {R"(: "${HF_TOKEN:=hunter2}")", R"(: "${HF_TOKEN:=}")"},
             {"setenv TOKEN hunter2\nset -gx TOKEN hunter2\n", "setenv TOKEN \"\"\nset -gx TOKEN \"\"\n"},
             {"export INDEX=https://me:hunter2@host/simple", "export INDEX=https://host/simple"},
             {"alias w='wandb login a1b2c3d4e5f6'\nWANDB_API_KEY=a1b2c3d4e5f6",
              "alias w='wandb login removed'\nSANDBOX_REMOVED=WANDB_API_KEY"},
             {"alias db='mysql -u me -phunter2'; sshpass -p hunter2 ssh; curl -u me:hunter2 x",
              "alias db='mysql -u me -premoved'; sshpass -p removed ssh; curl -u removed x"},
             {"x=$(curl https://h/a?token=hunter2); ls", "x=$(curl https://h/a?token=); ls"},
             {"n() { curl https://hooks.slack.com/services/T/B/x; }",
              "n() { curl https://hooks.slack.com/; }"},
             {"login ghp_0123456789ABCDEFghij", "login removed"}})
        CHECK(shell(given) == expected);
    for (const char* text :
         {R"(f() { local key="$1" pass=2; echo "$key"; })",
          R"([ "$TOKEN" = "abcdef" ] && read -p "Password: " x)",
          "export ANTHROPIC_API_KEY=sk-ant-0123456789ABCDEFghij",
          "export PATH=/opt/token:$PATH MAX_TOKENS=100", "f() { open http://h/?token=$1; }",
          "grep 'token='|cut -c7-\nls 'a'", "docker pull a:b@sha256:12; scp me@host:file .",
          "ssh -J a@gw.lab.org:22,b@host c", "mise use npm:prettier@3 npm:eslint@latest",
          "git log --pretty=format:%h@%an", "sshpass -f file ssh -p 2222 host",
          "module load mysql && mkdir -pv data"})
        CHECK(shell(text) == text);
    CHECK(filtered("run a1b2c3d4e5f6g7", policy::Syntax::shell, {"a1b2c3d4e5f6g7"}) == "run removed");
}

TEST_CASE("the files of git and conda lose their secrets' values") {
    for (const auto& [given, expected] : std::vector<std::pair<std::string, std::string>>{
             {"[github]\n\ttoken = hunter2\n\tuser = me\n", "[github]\n\ttoken = \"\"\n\tuser = me\n"},
             {"[url \"https://me:hunter2@host/\"]", "[url \"https://host/\"]"},
             {"proxy = me:hunter2@proxy:3128", "proxy = proxy:3128"},
             {"proxy = me:hunter2@10.0.0.1:3128", "proxy = 10.0.0.1:3128"},
             {"extraheader = AUTHORIZATION: bearer hunter2\n", "extraheader = AUTHORIZATION: \"\"\n"},
             {R"(helper = "!f() { echo password=hunter2; }; f")",
              R"(helper = "!f() { echo password=; }; f")"},
             {"channels:\n  - https://conda.lab/api/t/0123456789abcdefgh/main\n",
              "channels:\n  - https://conda.lab/api/main\n"}})
        CHECK(other(given) == expected);
    for (const char* text :
         {"[credential]\n\thelper = cache\n[user]\n\tsigningkey = ABCDEF12\n", "add_anaconda_token: true\n"})
        CHECK(other(text) == text);
}

TEST_CASE("an editor's files lose only text, and keep their code") {
    for (const auto& [given, expected] : std::vector<std::pair<std::string, std::string>>{
             {R"({"a.apiKey": "hunter2", "b": 1})", R"({"a.apiKey": "", "b": 1})"},
             {"let g:ai_token='hunter2'\n\" let $OLD_KEY=\"hunter2\"",
              "let g:ai_token=''\n\" let $OLD_KEY=\"\""},
             {R"((setq gptel-api-key "hunter2"))", R"((setq gptel-api-key ""))"},
             {"set key=hunter2\nset-environment -g TOKEN hunter2\n",
              "set key=\nset-environment -g TOKEN \"\"\n"}})
        CHECK(code(given) == expected);
    for (const char* text :
         {"let g:user_emmet_leader_key = '<C-Z>'\n", "let key = nr2char(getchar())\nif key =~ 'abcdef'\n",
          "api_key = os.getenv(\"SOME_NAME\"),", "bind-key = select-layout tiled\n"})
        CHECK(code(text) == text);
}

TEST_CASE("no text before a line keeps its secret in") {
    CHECK(rc::check([](const std::string& before) {
        RC_ASSERT(shell(before + "\nexport MY_TOKEN=hunter2\n").find("hunter2") == std::string::npos);
        RC_ASSERT(other(before + "\n  password = hunter2\n").find("hunter2") == std::string::npos);
    }));
}
