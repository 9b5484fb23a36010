#include "git_proxy/user_config.hpp"
#include "tests/unit/failure_of.hpp"

using policy::GitRemote;

TEST_CASE("an SSH URL has one form, and one that could be an option or a command has none") {
    for (const auto& [url, form] :
         std::map<std::string, std::string>{{"git@a.test:lab/b.git", "git@a.test:lab/b.git"},
                                            {"ssh://git@a.test/lab/b", "git@a.test:/lab/b"},
                                            {"ssh://a.test/~/b", "a.test:~/b"},
                                            {"git+ssh://a.test:22/~me/b", "ssh://a.test:22/~me/b"}}) {
        CHECK(GitRemote::parse(url).value_or(GitRemote{}).url() == form);
        CHECK(GitRemote::parse(form) == GitRemote::parse(url));
    }
    for (const char* url :
         {"-oProxyCommand=x:b", "me@-oX:b", "a:-b", "a:b';id'", "a:$(id)", "a:b c", "a:", ":b", "a:b\n",
          "ssh://a:x/b", "ssh://a", "ssh://a/b%27", "https://a/b", "./a:b", "ext::sh", "/a"})
        CHECK_FALSE_MESSAGE(GitRemote::parse(url), url);
}

TEST_CASE("a remote is fetched from and pushed to where git would") {
    const git_proxy::UserConfig config({{"remote.a.url", "https://h/a"},
                                        {"url.git@h:.pushinsteadof", "https://h/"},
                                        {"remote.b.url", "short:lab/b"},
                                        {"url.git@h:.insteadof", "short:"},
                                        {"url.git@lab:.insteadof", "short:lab/"},
                                        {"remote.c.url", "h:upstream"},
                                        {"remote.c.pushurl", "h:fork"},
                                        {"submodule.d.url", "h:d"}});
    const auto access = [&](const char* url) {
        const GitRemote remote = GitRemote::parse(url).value_or(GitRemote{});
        return sys::cat(config.has_remote(remote, false) ? "fetch" : "",
                        config.has_remote(remote, true) ? "push" : "");
    };
    CHECK(access("git@h:a") == "push");
    CHECK(access("git@lab:b") == "fetchpush");
    CHECK(access("git@h:lab/b") == "");
    CHECK(access("h:upstream") == "fetch");
    CHECK(access("h:fork") == "push");
    CHECK(access("h:d") == "fetch");
}
