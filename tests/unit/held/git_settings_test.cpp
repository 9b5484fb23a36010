#include "held/git_settings.hpp"
#include "sys/fd.hpp"
#include "sys/spawn.hpp"
#include "tests/unit/failure_of.hpp"

#include <random>
#include <set>

namespace {

std::string carried(const std::string& accepted, const std::string& changed) {
    const auto is_lab = [](const std::string& path) { return path == "/lab"; };
    return held::with_harmless_changes(accepted, changed, {is_lab, is_lab});
}

// As the real git reads them; "?" if it refuses the file.
sys::Strings names_by_git(const std::string& text) {
    const sys::Fd file = sys::memory_file("config", text);
    const auto output = sys::run_and_capture({"/usr/bin/git",
                                              sys::words("git config --file /dev/stdin --name-only --list"),
                                              {},
                                              {file.get(), sys::captured, -1}});
    return output.status == 0 ? sys::lines(output.text) : sys::Strings{"?"};
}

} // namespace

TEST_CASE("harmless settings are carried, and the user's lines and comments stay") {
    const std::string own = "# mine\n[alias]\n\tx = !sh\n[user]\n\tname = a\n";
    CHECK(carried(own, own + "\temail = e\n[core]\n\tpager = evil\n") == own + "\temail = e\n");
    CHECK(carried(own, "[user]\n\tname = b\n") == "# mine\n[alias]\n\tx = !sh\n[user]\n\tname = b\n");
    CHECK(carried("\xef\xbb\xbf[User]\r\nName = a\r\n", "[user]\nname = a\n[pull]\nff = only\nother = 1\n") ==
          "\xef\xbb\xbf[User]\r\nName = a\r\n[pull]\nff = only\n");
}

TEST_CASE("a remote is carried only with a plain URL") {
    const auto is_carried = [](const std::string& url) {
        return !carried("", "[remote \"a\"]\nurl = " + url + "\n").empty();
    };
    for (const char* url : {"https://example.org/a.git", "/lab", "file:///lab"})
        CHECK_MESSAGE(is_carried(url), url);
    for (const char* url : {"ext::sh -c x", "git@example.org:a/b", "ssh://git@example.org:22/a",
                            "ssh://localhost/p", "localhost:p", "git@-oProxyCommand=x:p", "git@alice@login:p",
                            "../p", "/p", "https://a b", "helper::x", "https://me:token@example.org/"})
        CHECK_FALSE_MESSAGE(is_carried(url), url);
}

TEST_CASE("no branch is left with a remote that git would take for a path") {
    const std::string remote = "[remote \"a\"]\nurl = /lab\n";
    const std::string branch = "[branch \"b\"]\nremote = a\n";
    CHECK(carried("", remote + branch) == remote + branch);
    CHECK(carried("", branch).empty());
    CHECK(carried(remote + branch, "") == remote);
}

TEST_CASE("whatever is carried, git reads no other setting from it") {
    const sys::Strings pieces{"[user]",    "[core]", "[user \"", "\"]", "name = ",    "email",
                              "pager = x", "\n",     "\n",       "\n",  "\n[user]\n", "\nname = a",
                              "\\",        "\r",     "\"",       "#",   ";",          " ",
                              "]",         "[",      "=",        "\f",  {"\0", 1},    "\xef\xbb\xbf"};
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
    std::set<std::string> results;
    for (int round = 0; round < 600; ++round) {
        std::string text = "[user]\n";
        for (auto count = random() % 10; count > 0; --count) text += pieces[random() % pieces.size()];
        results.insert(carried("", text));
    }
    size_t carried_names = 0;
    for (const auto& text : results)
        for (const auto& name : names_by_git(text)) {
            CHECK_MESSAGE(sys::is_one_of(name, "user.name user.email"), sys::printable(text));
            ++carried_names;
        }
    CHECK(carried_names > 20);
}
