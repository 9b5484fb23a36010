#include "chaperon/budget/ledger.hpp"
#include "chaperon/request/query_cache.hpp"
#include "chaperon/request/rate_limiter.hpp"
#include "slurm/time.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

namespace {

using slurm::JobRow;
using State = slurm::Run::State;
constexpr unsigned long hour = 3600, noon = 1'000'000'000;

// Two tasks of four CPUs, for an hour each.
chaperon::Ledger reserved() { return {{{"r", {noon, {2, 4, 1, hour}}}}}; }

JobRow row(unsigned long id, State state, unsigned long start = 0, unsigned long end = 0,
           unsigned long tasks = 1) {
    JobRow job{{id, 1, tasks, state, 4, 0, start, end, hour}, {}};
    job.tag.reservation = "r";
    return job;
}

} // namespace

TEST_CASE("times, arrays and GPUs are read as Slurm reads them") {
    for (const auto& [text, seconds] : std::map<std::string, unsigned long>{{"5", 300},
                                                                            {"5:30", 330},
                                                                            {"1:00:01", 3601},
                                                                            {"1-2", 93'600},
                                                                            {"1-0:1", 86'460},
                                                                            {"1-0:0:1", 86'401},
                                                                            {"UNLIMITED", 0}})
        CHECK(slurm::parse_time(text) == seconds);
    for (const char* text : {"", "1h", "1:2:3:4", "1-", "-5", "4294967297", "49711-0"})
        CHECK_FALSE(slurm::parse_time(text));
    CHECK(slurm::count_tasks("0-15:4,20%2") == 5);
    for (const char* text : {"0%9,1-8", "", "5-1", "1-", "[1-9]", "1-9:0", "N/A"})
        CHECK_FALSE(slurm::count_tasks(text));
    CHECK(slurm::count_gpus("gpu:a100:2(S:0),gres/gpu=4,gres:gpu,mps:9") == 7);
}

TEST_CASE("a reservation holds until the jobs end, and then what they used does, for 24 hours") {
    chaperon::Ledger ledger = reserved();
    CHECK_FALSE(ledger.observe({}, noon + 1));
    CHECK(ledger.usage(noon + 1).jobs == 2);
    ledger.observe({row(1, State::pending), row(2, State::running, noon, noon + hour)}, noon + 60);
    CHECK(ledger.usage(noon + 60).cpu_hours == 8);
    CHECK(ledger.usage(noon + 60).gpu_hours == 2);
    ledger.observe({row(1, State::ended), row(2, State::ended, noon, noon + hour / 2)}, noon + hour);
    CHECK(ledger.usage(noon + hour).jobs == 0);
    CHECK_FALSE(ledger.observe({}, noon + 2 * hour));
    CHECK(ledger.usage(noon + 2 * hour).cpu_hours == 2);
    CHECK(ledger.usage(noon + 24 * hour + hour / 4).cpu_hours == 1);
    ledger.observe({}, noon + 25 * hour);
    CHECK(ledger.entries.empty());
}

TEST_CASE("jobs that vanish unseen are charged in full, until accounting says otherwise") {
    chaperon::Ledger ledger = reserved();
    ledger.observe({row(1, State::pending), row(2, State::running, noon, noon + hour)}, noon);
    CHECK(ledger.observe({}, noon + 5 * hour) == noon);
    CHECK(ledger.usage(noon + 5 * hour).cpu_hours == 8);
    CHECK(ledger.usage(noon + 5 * hour).jobs == 0);
    ledger.settle({row(2, State::ended, noon, noon + hour / 4)});
    CHECK(ledger.usage(noon + 5 * hour).cpu_hours == 1);
}

TEST_CASE("each run of a requeued job is charged") {
    chaperon::Ledger ledger = reserved();
    ledger.entries["r"].grant.tasks = 1;
    ledger.observe({row(1, State::running, noon, noon + hour)}, noon);
    ledger.observe({row(1, State::pending)}, noon + hour / 2);
    CHECK(ledger.usage(noon + hour / 2).cpu_hours == 6);
    CHECK(ledger.usage(noon + hour / 2).jobs == 1);
}

TEST_CASE("a reservation whose chaperon has crashed stops counting as a job") {
    chaperon::Ledger ledger = chaperon::read_ledger(chaperon::write_ledger(reserved()));
    ledger.observe({}, noon + hour);
    CHECK(ledger.usage(noon + hour).jobs == 0);
    CHECK(ledger.usage(noon + hour).cpu_hours == 8);
}

TEST_CASE("users can only tighten the admin's budgets") {
    FakeHost host;
    host.add_file(FakeHost::admin_file, "slurm_max_time = '2:00:00'\nslurm_partitions = ['a', "
                                        "'b']\nslurm_accounts = ['x']\nslurm_cache_seconds = 2");
    host.add_file(
        FakeHost::user_file,
        "slurm_max_time = 180\nslurm_partitions = ['b', 'c']\nslurm_accounts = []\nslurm_cache_seconds = 0");
    const policy::Policy policy = host.load().policy;
    CHECK(policy.amount("slurm_max_time") == 2 * hour);
    CHECK(policy.texts("slurm_partitions") == sys::Strings{"b"});
    CHECK(policy.texts("slurm_accounts") == sys::Strings{"x"});
    CHECK(policy.amount("slurm_cache_seconds") == 2);
}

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
