#include "policy/wire/job.hpp"
#include "slurm/file_pattern.hpp"
#include "slurm/job_rows.hpp"
#include "slurm/node_list.hpp"
#include "slurm/time.hpp"
#include "tests/unit/failure_of.hpp"

TEST_CASE("node lists expand as Slurm's do, and an agent's list does not count") {
    CHECK(slurm::expand_node_list("gpu[08-10,7],big,,r[1-2]n[1-2]-ib") ==
          sys::words("gpu08 gpu09 gpu10 gpu7 big r1n1-ib r1n2-ib r2n1-ib r2n2-ib"));
    CHECK(slurm::expand_node_list("").empty());
    for (const char* list : {"n[2-1]", "n[1", "n[a]", "n[0-999999999]", "n[1-9999]m[1-9999]"})
        CHECK_FAILS(slurm::expand_node_list(list), "node list");
    sys::Environment environment{{"SLURM_JOB_NODELIST", "claimed"}, {"SLURM_STEP_NODELIST", "step"}};
    CHECK(policy::node_list_of(environment, false) == "claimed,step");
    environment.insert({{"AGENT_SANDBOX_JOB_0", "x"}, {policy::nodes_variable, "true"}});
    CHECK(policy::node_list_of(environment, false) == "step,true");
    CHECK(policy::node_list_of(environment, true) == "claimed");
}

TEST_CASE("file name patterns expand as Slurm's do") {
    const slurm::PatternValues values{{'j', "12"}, {'x', "7"}};
    CHECK(slurm::expand_file_pattern("%j-%4j-%4x-%%j-%q-%", values) == "12-0012-7-%j-%q-%");
    CHECK(slurm::expand_file_pattern("a\\%j", values) == "a%j");
}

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
