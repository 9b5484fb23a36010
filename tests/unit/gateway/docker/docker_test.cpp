#include "gateway/docker/docker_rules.hpp"
#include "gateway/docker/dockerfile.hpp"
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
                           {host, plan.layout, plan.restrictions, "ours", true})
        .body;
}

Json with_bind(const std::string& bind) {
    return judged(sys::cat(R"("HostConfig": {"Binds": [")", bind, R"("]})"));
}

} // namespace

TEST_CASE("a Docker request's line is written anew") {
    CHECK(parse_call("POST", "/v1.41/containers/%61b/stop?t=5&x=").target() ==
          "/v1.41/containers/ab/stop?t=5");
    for (const char* target : {"/session", "/build?remote=http://a", "/libpod/containers/create",
                               "/containers/a/update", "/containers/a%2F..%2Fb/start",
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

TEST_CASE("a bind is of what the sandbox sees whole") {
    CHECK(with_bind("/data/out:/x:z")["HostConfig"]["SecurityOpt"] ==
          Json::array({"no-new-privileges", "label=disable"}));
    CHECK(with_bind("/usr/bin:/x:ro")["HostConfig"]["SecurityOpt"] == Json::array({"no-new-privileges"}));
    CHECK_FAILS(with_bind("/usr/bin:/x"), "read-only in the sandbox");
    CHECK_FAILS(with_bind("/data/in:/x:ro"), "in it is hidden");
    CHECK_FAILS(with_bind("/data/out:/x:U"), "no option but");
    for (const char* path : {"/home/alice/.ssh", "/tmp", "/data/out/../in/hidden", "/"})
        CHECK_FAILS(with_bind(sys::cat(path, ":/x:ro")), "cannot be bound");
}

TEST_CASE("a Dockerfile is written anew, with ids for its images") {
    const Dockerfile file("\xef\xbb\xbf# syntax=evil\r\nARG V=1\r\nfrom box:${V} as One\r\nrun a \\\r\n# "
                          "note\r\n <<b\r\nFROM one\r\n"
                          "COPY --from=other --chown=1:1 a /b\r\nCOPY --from=0 c /d\r\nFROM unused\r\n",
                          {{"V", "2"}}, "");
    CHECK(file.images() == sys::Strings{"box:2", "other", "unused"});
    CHECK(file.text({{"box:2", {"B"}}, {"other", {"O"}}, {"unused", {"U"}}}, "l=1") == R"(ARG V=1
FROM B AS stage-0
LABEL l=1
RUN ["/bin/sh","-c","a  \u003c\u003cb"]
FROM stage-0 AS stage-1
LABEL l=1
COPY --chown=1:1 --from=O ["a","/b"]
COPY --from=stage-0 ["c","/d"]
FROM U AS stage-2
LABEL l=1
)");
    CHECK(Dockerfile("FROM a AS x\nFROM x\nRUN c", {}, "")
              .text({{"a", {"A", {"bash", "-lc"}}}}, "l=1")
              .ends_with("RUN [\"bash\",\"-lc\",\"c\"]\n"));
    CHECK(Dockerfile("FROM a AS x\nFROM b\n", {}, "X").images() == sys::Strings{"a"});
}

TEST_CASE("a Dockerfile cannot have the engine fetch, mount or leave the network") {
    for (const char* line :
         {"ADD http://a/b /", "ADD $URL /", "ADD git@a:b /", R"(ADD ["\u0068ttp://a", "/"])",
          "RUN --network=host a", "RUN --mount=type=secret a", "ONBUILD ADD http://a /", "COPY --parents a /",
          "ADD --from=a b /"})
        CHECK_FAILS(Dockerfile(sys::cat("FROM a\n", line), {}, ""), "is not allowed");
    for (const char* text :
         {"FROM oci:/home", "ARG A=dir:/home\nFROM $A", "FROM a\nCOPY --from=docker-archive:/f a /"})
        CHECK_FAILS(Dockerfile(text, {}, ""), "no name of an image");
}
