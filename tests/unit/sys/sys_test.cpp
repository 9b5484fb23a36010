#include "sys/directory.hpp"
#include "sys/mounts.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"
#include "sys/spawn.hpp"
#include "tests/unit/failure_of.hpp"

#include <rapidcheck.h>
#include <unistd.h>

TEST_CASE("paths are tidied and compared by whole names") {
    CHECK(sys::tidy("//a/./b//") == "/a/b");
    CHECK(sys::tidy("/a/../b") == "/a/../b");
    CHECK(sys::within("/a/b", "/a"));
    CHECK(sys::within("/a", "/"));
    CHECK_FALSE(sys::within("/ab", "/a"));
}

TEST_CASE("text is split at a mark of any length") {
    CHECK(sys::split("a~~b~~~~c~", "~~") == sys::Strings{"a", "b", "", "c~"});
}

TEST_CASE("a mount's path is read whatever it holds") {
    const auto mounts = sys::mount_points("1 2 0:3 / /a\\040b\\011c\\012\\134040 ro,nodev - tmpfs none rw\n");
    CHECK(mounts.at(0).path == "/a b\tc\n\\040");
    CHECK(mounts.at(0).options == sys::Strings{"ro", "nodev"});
}

TEST_CASE("a program gets only its own descriptors, and a failure to start is told") {
    const sys::Fd inheritable(dup(STDIN_FILENO));
    CHECK(sys::run_and_capture({"/bin/sh", {"sh", "-c", "ls /proc/$$/fd; :"}, {}, {-1, sys::captured, -1}})
              .text == "0\n1\n2\n");
    CHECK_FAILS(sys::spawn({"/nowhere", {"x"}, {}, {}}), "cannot start /nowhere: No such file");
}

TEST_CASE("foreign text cannot forge a line or drive a terminal") {
    CHECK(sys::printable("a\nb\x1b[0m\xc2\x9b é") == R"(a\x0ab\x1b[0m\xc2\x9b é)");
    CHECK(sys::printable("\x9b") == R"(\x9b)");
}

TEST_CASE("any text survives records and base64") {
    CHECK(rc::check([](const std::map<std::string, sys::Strings>& value) {
        RC_ASSERT((sys::decode<std::map<std::string, sys::Strings>>(
                       sys::from_base64(sys::to_base64(sys::encode(value)))) == value));
    }));
}

TEST_CASE("an error without a message is still an error") {
    CHECK(sys::error_of([] {}).empty());
    CHECK_FALSE(sys::error_of([] { sys::fail(""); }).empty());
}

TEST_CASE("the shortest encoding lacks the last members that have their defaults, at any depth") {
    struct Old {
        std::string name;
    };
    struct New {
        std::string name;
        bool is_on = true;
        sys::Strings more;
    };
    const auto encoded = [](const New& value) {
        return sys::encode(std::vector{value}, sys::Encoding::shortest);
    };
    CHECK(sys::decode<std::vector<Old>>(encoded({"a"})).at(0).name == "a");
    CHECK_FAILS(sys::decode<std::vector<Old>>(encoded({"a", false})), "newer agent-sandbox");
    CHECK_FALSE(sys::decode<std::vector<New>>(encoded({"a", false})).at(0).is_on);
    CHECK(sys::decode<std::vector<New>>(encoded({"a", true, {"b"}})).at(0).more == sys::Strings{"b"});
}

TEST_CASE("malformed records are refused") {
    for (const char* bytes : {"", "3:ab", "x:", "1:ab", "99999999999999999999999:a", "-1:"})
        CHECK_THROWS_AS(sys::decode<std::string>(bytes), sys::Error);
    CHECK_THROWS_AS(sys::decode<unsigned char>("3:256"), sys::Error);
}

TEST_CASE("an oversized message is refused before it is read") {
    const auto sockets = sys::socket_pair();
    sys::write_all(sockets.first.get(), "\xff\xff\xff\x7f");
    CHECK_FAILS(sys::receive_message(sockets.second.get()), "larger than the limit");
}

TEST_CASE("a path's name in a store is its own, and fits a file system") {
    CHECK(sys::name_for("/home/alice/a+b=c%") == "home+alice+a%2Bb%3Dc%25");
    CHECK(sys::name_for("/a/b") != sys::name_for("/a+b"));
    CHECK(sys::name_for("/" + std::string(250, 'x')) == std::string(200, 'x') + "=/=" + std::string(50, 'x'));
}

TEST_CASE("a tree is removed whatever its modes, and its links are not followed") {
    const std::string top = "/tmp/agent-sandbox-unit-" + sys::random_token();
    const sys::Fd directory = sys::make_exact(top);
    sys::create_file(top + "/kept", "kept", 0600);
    sys::Fd deep = sys::make_exact(directory.get(), "tree");
    for (int depth = 0; depth < 3000; ++depth) deep = sys::make_exact(deep.get(), "d");
    REQUIRE(symlinkat(top.c_str(), deep.get(), "link") == 0);
    REQUIRE(chmod((top + "/tree/d").c_str(), 0) == 0);
    CHECK(sys::remove_tree(directory.get(), "tree"));
    CHECK(sys::names_in(directory.get()) == sys::Strings{"kept"});
    CHECK(sys::remove_tree(sys::open_exact("/tmp").get(), sys::leaf(top)));
}
