#include "chaperon/budget/ledger.hpp"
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
