// Run it from the top of the checkout. With --reporters=tap it prints one line for each test.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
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
