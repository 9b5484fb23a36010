#include "chaperon/scope/job_records.hpp"
#include "chaperon/scope/report_rows.hpp"
#include "chaperon/scope/unmask.hpp"
#include "tests/unit/failure_of.hpp"

namespace {

// Jobs 10 and 11 are this project's, and job 12 another's.
chaperon::Scope example() {
    chaperon::Context context{};
    context.project_hash = slurm::hash_project("/p");
    const slurm::Tag ours{slurm::hash_project("/p"), "s", "./s.sh", "/p/o-%j", "", "", "note"};
    return {context,
            {{10, 10, ours},
             {11, 11, ours},
             {12, 12, slurm::Tag{slurm::hash_project("/q"), "s", "", "", "", "", ""}},
             {13, 13, std::nullopt}}};
}

} // namespace

TEST_CASE("a job reference names exactly one job") {
    for (const char* text : {"12", "12.0", "12.batch", "12_3", "12_*", "12+1.0", "12_[1-5:2,9%3]"})
        CHECK(chaperon::job_of(text) == 12);
    for (const char* text :
         {"", "0", "x", "-1", "12,13", "12 13", "12_[1],13", "12_[1,13", "4294967308", "12\n13", "12;13"})
        CHECK_MESSAGE(!chaperon::job_of(text), text);
}

TEST_CASE("a selection is never empty, and never holds a job that is out of scope") {
    CHECK(example().select({}) == "10,11");
    CHECK(example().select(",") == "10,11");
    CHECK(example().select("10.0,10+1") == "10.0,10+1");
    constexpr unsigned long greatest_max_job_id = 67'108'863;
    for (const char* text : {"12", "13_1", "10+2", "99", "67108863"})
        CHECK(chaperon::job_of(example().select(text)) > greatest_max_job_id);
    for (const auto& id : sys::split(chaperon::Scope(chaperon::Context{}, {}).select({}), ','))
        CHECK(chaperon::job_of(id) > greatest_max_job_id);
}

TEST_CASE("a report keeps its header, and the rows of the jobs in scope") {
    CHECK(chaperon::rows_in_scope(" JOBID\n  10_1 a\n  12 b\nmore\n 11 c\n", example(), "~") ==
          " JOBID\n  10_1 a\n 11 c\n");
    CHECK(chaperon::rows_in_scope("J~JOBID~NAME\n1~12~10\n11\n1~11~c\n", example(), "~") == "NAME\nc\n");
}

TEST_CASE("YAML has the values of the JSON, and sdiag's has one user") {
    CHECK(
        chaperon::filter_document(
            R"({"statistics": {"rpcs_by_user": [{"user_id": 1}, {"user_id": 2, "a b": "no: \n"}], "none": []}})",
            chaperon::only_user(2), true) == R"(%YAML 1.1
---
statistics:
  rpcs_by_user:
    -
      user_id: 2
      "a b": "no: \n"
  none: []
...
)");
}

const chaperon::FileStyle style{chaperon::FileStyle::Form::expanded, "alice", [] { return 2605UL; }};

TEST_CASE("a job's name cannot bring another job's record into view") {
    const std::string text =
        "JobId=10 JobName=a\nJobId=11 JobName=b\n   Mine=1\n\nJobId=12 JobName=c\n   Theirs=1\n\n";
    const std::string shown = chaperon::unmask_records(text, example(), style, false);
    CHECK(shown.find("Mine") != std::string::npos);
    CHECK(shown.find("Theirs") == std::string::npos);
}

TEST_CASE("JSON keeps only what is known to be in scope, in the layouts of newer Slurm too") {
    const std::string shown = chaperon::filter_document(R"({"jobs": [
        {"job_id": 10, "comment": {"job": "agent-sandbox/1;c=note"}, "stdout_expanded": "/s/agent-sandbox/jobs/10.log"},
        {"job_id": 12}, {"unknown": 10}], "steps": [{"id": "10.0"}, {"step_id": {"job_id": 12}}]})",
                                                        chaperon::unmask_jobs(example(), style), false);
    CHECK(
        sys::join(sys::words(shown), "") ==
        R"({"jobs":[{"job_id":10,"comment":{"job":"note"},"stdout_expanded":"/p/o-10"}],"steps":[{"id":"10.0"}]})");
    CHECK_FAILS(chaperon::filter_document("JobId=12", {}, false), "cannot be read");
}
