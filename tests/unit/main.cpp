// Run it from the top of the checkout. With --reporters=tap it prints one line for each test.
#include <cstdlib>

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

namespace {

class TapReporter : public doctest::ConsoleReporter {
public:
    using ConsoleReporter::ConsoleReporter;

    void test_run_start() override {}
    void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
    void test_case_end(const doctest::CurrentTestCaseStats& stats) override {
        ConsoleReporter::test_case_end(stats);
        s << (stats.testCaseSuccess ? "ok - " : "not ok - ") << tc->m_name << "\n";
    }
};

} // namespace

REGISTER_REPORTER("tap", 1, TapReporter);

int main(int argc, char** argv) {
    // Every run tries the same cases of each property, unless $RC_PARAMS asks for others.
    ::setenv("RC_PARAMS", "seed=1 max_success=300", 0);
    return doctest::Context(argc, argv).run();
}
