#include "chaperon/commands/mail.hpp"
#include "chaperon/commands/multi_prog.hpp"
#include "chaperon/commands/script.hpp"
#include "slurm/file_pattern.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

#include <rapidcheck.h>

TEST_CASE("Slurm's mail goes only where the sandbox could send the same text") {
    const auto check = [](const std::string& config, const std::string& addresses) {
        FakeHost host;
        host.add_file(FakeHost::user_file, config + "\nnetwork_blocklist_except = ['lab.org', '*.Uni.edu']");
        chaperon::check_mail(host.load().policy, addresses);
    };
    CHECK_NOTHROW(check("", "a@other.org"));
    CHECK_FAILS(check("", "a@other.org@lab.org"), "plain address");
    for (const auto& config : sys::split("network_blocklist = ['*'],network_filter_mode = 'isolated'", ',')) {
        CHECK_NOTHROW(check(config, "alice,a@Lab.org,b@cs.uni.edu"));
        CHECK_FAILS(check(config, "alice,a@other.org"), "network's rules");
    }
}

TEST_CASE("directives are split as sbatch splits them") {
    const auto directives = chaperon::read_directives(
        "#!/bin/sh\n#SBATCH -J 'a b'c\\#d # e\n#SBATCH HETJOB -n2\n\ntrue\n#SBATCH -n3\n", "f", true);
    CHECK(directives.components == std::vector<sys::Strings>{{"-J", "a bc#d"}, {"-n2"}});
    CHECK_FAILS(chaperon::read_directives("#!/bin/sh\n#BB_LUA x\n", "f", true), "not allowed");
}

TEST_CASE("a letter in a log's name counts only from the release that has it") {
    const auto name = [](unsigned long release) {
        return slurm::expand_file_pattern(
            slurm::fill_file_pattern("%b-%r-%S-%%r", {}, slurm::letters_unknown_to(release)),
            {{'b', "7"}, {'r', "2"}, {'S', "sABC"}});
    };
    CHECK(name(2405) == "%b-%r-%S-%r");
    CHECK(name(2411) == "7-%r-%S-%r");
    CHECK(name(2605) == "7-2-sABC-%r");
    CHECK(slurm::expand_file_pattern("%3r%9S", {{'r', "2"}, {'S', "sABC"}}) == "002sABC");
}

TEST_CASE("every line of a rewritten multi-prog file starts the entry") {
    CHECK(chaperon::prefix_programs("# c\n0,2-3  a %t\\\nb\n", {"/x y/entry", "0"}) ==
          "0,2-3 /x\\ y/entry 0  a %tb\n");
    CHECK(rc::check([] {
        const auto pieces = *rc::gen::container<sys::Strings>(
            rc::gen::elementOf(sys::Strings{"0 a", "0 a", "\n", "\\", "'", "#", " ", "\r"}));
        std::string rewritten;
        failure_of([&] { rewritten = chaperon::prefix_programs(sys::join(pieces, ""), {"ENTRY"}); });
        for (const auto& line : sys::lines(rewritten))
            RC_ASSERT(line.starts_with("0 ENTRY ") && !line.ends_with('\\'));
    }));
}
