// The literal texts here are what released versions wrote: never change them.
#include "mailbox/mailbox.hpp"
#include "tests/unit/failure_of.hpp"

TEST_CASE("the mailbox's version 1 records open") {
    const auto decision = sys::decode<mailbox::Decision>("32:1:018:1:02:/d1:16:1:l1:t1:13:1:s");
    CHECK(decision.kind == mailbox::Decision::Kind::allow);
    CHECK(decision.target.describe() == "write access to /d");
    CHECK(decision.target.links.at("l") == "t");
    CHECK(std::tie(decision.is_saved, decision.awaited) == std::tuple(true, sys::Strings{"s"}));

    const auto presence = sys::decode<mailbox::Presence>("41:13:1:s2:/p1:c1:92:n11:71:512:3:1:a2:801:t");
    CHECK(std::tuple(presence.name(), presence.place(), presence.doorbell.port) ==
          std::tuple("s.t", "job 7 on n1", 80));

    const auto request = sys::decode<mailbox::Request>("22:6:1:11:h1:a1:w3:1:n1:9");
    CHECK(std::tie(request.target.text, request.asked, request.why, request.time) ==
          std::tuple("h", "a", "w", 9UL));

    const auto result = sys::decode<mailbox::Result>("9:1:01:11:x");
    CHECK(std::tie(result.is_done, result.needs_launch, result.text) == std::tuple(false, true, "x"));
}
