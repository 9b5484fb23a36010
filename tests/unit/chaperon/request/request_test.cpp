#include "chaperon/request/query_cache.hpp"
#include "chaperon/request/rate_limiter.hpp"
#include "tests/unit/failure_of.hpp"

TEST_CASE("beyond the rate, each call waits until a minute after the one that it replaces") {
    policy::Policy policy;
    policy.list("slurm_requests_per_minute")[0].text = "2";
    const chaperon::RateLimiter limiter(policy);
    for (const long minutes : {0, 0, 1, 1, 2})
        CHECK(std::chrono::round<std::chrono::minutes>(limiter.take_turn()).count() == minutes);
}

TEST_CASE("only what reads, and ends by itself, is shared") {
    const auto key = [](const char* command, const char* arguments, const sys::Environment& variables = {}) {
        return chaperon::query_key({command, sys::words(arguments), "/", variables});
    };
    CHECK(key("squeue", "-h") == key("squeue", "--noheader", {{"PWD", "/a"}}));
    CHECK(key("squeue", "-h") != key("squeue", "-h", {{"SQUEUE_FORMAT", "%i"}}));
    CHECK_FALSE(key("scontrol", "-o show job 1").empty());
    for (const char* arguments : {"hold 1", "show hostnames ./file", "write batch_script 1"})
        CHECK(key("scontrol", arguments).empty());
    CHECK(key("sinfo", "-i1").empty());
    CHECK(key("scancel", "1").empty());
}
