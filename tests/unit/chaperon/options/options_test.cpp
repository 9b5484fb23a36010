#include "chaperon/options/options.hpp"
#include "policy/config/slurm_clients.hpp"
#include "sys/error.hpp"
#include "tests/unit/failure_of.hpp"

#include <set>

using chaperon::Options;

TEST_CASE("every spelling becomes --name=value") {
    Options options("srun");
    CHECK(options.parse(sys::words("-lN2 --job-n x -K --kill-on-bad-exit=1 --cpu_bind=q -t 5 program -n")) ==
          sys::Strings{"program", "-n"});
    CHECK(
        options.words() ==
        sys::words(
            "--label --nodes=2 --job-name=x --kill-on-bad-exit --kill-on-bad-exit=1 --cpu-bind=q --time=5"));
}

TEST_CASE("a value that looks like an option stays a value") {
    Options options("srun");
    options.parse({"-J", "--prolog=x", "-A", ":"});
    CHECK(options.words() == sys::Strings{"--job-name=--prolog=x", "--account=:"});
}

TEST_CASE("handled options and unknown variables never reach the client by themselves") {
    Options options("srun");
    options.read_variables({{"SRUN_OUTPUT", "x"},
                            {"SLURM_NTASKS", "2"},
                            {"LD_PRELOAD", "x"},
                            {"SLURM_CONF", "x"},
                            {"TZ", "/home/alice/.ssh/id"}});
    options.parse({"-e", "x", "--export=NONE"});
    CHECK(options.words().empty());
    CHECK(options.variables() == sys::Environment{{"SLURM_NTASKS", "2"}});
    CHECK(options.value("output") == "x");
}

TEST_CASE("a variable for one component is passed on, but decides nothing") {
    Options options("srun");
    options.read_variables({{"SLURM_MPI_TYPE_HET_GROUP_9", "none"}});
    CHECK_FALSE(options.has("mpi"));
    CHECK(options.variables().size() == 1);
    CHECK_FAILS(options.read_variables({{"SRUN_OUTPUT_HET_GROUP_1", "x"}}), "not allowed");
}

TEST_CASE("the tables have no clash, and every denial has a reason") {
    for (const std::string command : policy::slurm_commands) {
        CAPTURE(command);
        std::set<std::string> names;
        const sys::Strings site_options;
        for (const auto& spec : chaperon::options_of(command, site_options)) {
            for (const auto& name : spec.names) CHECK_MESSAGE(names.insert(name).second, name);
            for (const char letter : spec.letters) CHECK_MESSAGE(names.insert({letter}).second, letter);
            CHECK(spec.why.empty() == (spec.treatment != chaperon::Treatment::denied));
        }
        for (const auto& variable : chaperon::variables_of(command))
            CHECK_MESSAGE(failure_of([&] {
                              Options(command).read_variables({{variable.first, "1"}});
                          }).find("lacks") == std::string::npos,
                          variable.first);
    }
}
