#include "gateway/docker/docker_rules.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

namespace {

using namespace gateway::docker;

Json judged(const std::string& fields) {
    FakeHost host;
    host.add_directory("/data/in/hidden");
    host.add_directory("/data/out");
    host.add_file(FakeHost::user_file,
                  "readonly_mounts = ['/data/in']\nextra_blocked_paths = ['/data/in/hidden']\n"
                  "extra_writable_paths = ['/data/out']");
    const policy::Plan plan = host.plan();
    return judge_container(Json::parse(sys::cat(R"({"Image": "box", )", fields, "}")),
                           {host, plan.layout, plan.restrictions, {}, "ours", true})
        .body;
}

Json with_bind(const std::string& bind) {
    return judged(sys::cat(R"("HostConfig": {"Binds": [")", bind, R"("]})"));
}

} // namespace

TEST_CASE("a Docker request's line is written anew") {
    CHECK(parse_call("POST", "/v1.41/containers/%61b/stop?t=5&x=").target() ==
          "/v1.41/containers/ab/stop?t=5");
    for (const char* target :
         {"/build", "/libpod/containers/create", "/containers/a/update", "/containers/a%2F..%2Fb/start",
          "/images/create?fromSrc=/home", "//containers/create", "/containers/../start"})
        CHECK_FAILS(parse_call("POST", target), "is not allowed");
    for (const char* image : {"oci:/home/alice", "dir:a/b", "/a", "a/../b"})
        CHECK_FAILS(split_image(image), "no name");
}

TEST_CASE("a container gets the session's label and no network, whatever was asked") {
    const Json body =
        judged(R"("Labels": {"agent-sandbox.session": "theirs"}, "Env": ["A=1", "HOME"], "Unknown": 0)");
    CHECK(body["Labels"][session_label] == "ours");
    CHECK(body["HostConfig"]["NetworkMode"] == "none");
    CHECK(body["Env"] == Json::array({"A=1"}));
    CHECK_FALSE(body.contains("Unknown"));
}

TEST_CASE("a field in another case, which the engine would accept, is refused") {
    for (const char* fields :
         {R"("hostconfig": {"Privileged": true})", R"("HostConfig": {"privileged": true})",
          R"("HostConfig": {"binds": ["/:/x"]})", R"("Privileged": true)"})
        CHECK_FAILS(judged(fields), "is not allowed");
}

TEST_CASE("a bind is of what the sandbox sees whole, and cannot replace") {
    CHECK(with_bind("/data/out:/x")["HostConfig"]["Binds"] == Json::array({"/data/out:/x:rw"}));
    CHECK(with_bind("/usr/bin:/x:ro")["HostConfig"]["Binds"] == Json::array({"/usr/bin:/x:ro"}));
    CHECK_FAILS(with_bind("/usr/bin:/x"), "read-only in the sandbox");
    CHECK_FAILS(with_bind("/data/in:/x:ro"), "in it is hidden");
    CHECK_FAILS(with_bind("/data/out:/x:U"), "no option but");
    for (const char* path : {"/home/alice/.ssh", "/tmp", "/data/out/../in/hidden", "/"})
        CHECK_FAILS(with_bind(sys::cat(path, ":/x:ro")), "cannot be bound");
}
