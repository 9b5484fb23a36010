#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/query.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/scope/scope.hpp"

#include <ranges>

#include <unistd.h>

namespace chaperon {
namespace {

// The user can add a step that runs outside to any job, so the job's tag proves nothing about a step. Only
// accounting keeps a step's own command line, which it gets up to some seconds after the start. Another
// session's step may have more rights than the caller, so that is refused too.
void require_confined(const Caller& caller, const std::string& step) {
    constexpr int attempts = 8;
    const std::string mark = slurm::fresh_mark();
    for (int attempt = 0; attempt < attempts; ++attempt) {
        Client sacct(caller, "sacct",
                     {"--noheader", "--parsable", "--delimiter=" + mark, "--format=JobIDRaw,State,SubmitLine",
                      "--jobs=" + step});
        sacct.is_ours = true;
        const Client::Output output = sacct.capture();
        if (output.status != 0) break;
        for (const auto& row : slurm::rows_of(output.out, mark, 3)) {
            if (sys::trim(row[0]) != step || row[1] != "RUNNING") continue;
            // The tag comes before any word that the step's author has chosen.
            const auto tag = slurm::tag_in_submit_line(row[2]);
            const std::string before =
                row[2].substr(0, row[2].find(sys::cat(" --comment=", slurm::tag_prefix)));
            const auto is_option = [](const std::string& word) { return word.starts_with('-'); };
            if (tag && tag->project == caller.context.project_hash &&
                tag->session == caller.context.session.id &&
                std::ranges::all_of(sys::words(before) | std::views::drop(1), is_option))
                return;
            deny("step ", step,
                 " is not allowed: it runs outside this session's sandboxes; read its log instead");
        }
        if (sys::wait_readable({caller.socket()}, std::chrono::seconds(1))) sys::fail("interrupted");
    }
    deny("step ", step,
         " is not allowed: accounting does not show that it runs in a sandbox; read its log instead");
}

} // namespace

int sattach(const Caller& caller) {
    const Query query(caller);
    Client client = query.client();
    if (query.operands.size() != 1) {
        client.add(sys::Strings(query.operands.size(), "0.0")); // it says what is wrong
        return client.run();
    }
    return Scope::with_jobs(caller, query.operands[0], [&](Scope& scope) {
        const std::string step = scope.require(caller, query.operands[0]);
        if (split_references(step).size() != 1) throw InvalidReference(query.operands[0]);
        Client layout(caller, "sattach", {"--layout", step});
        if (const Client::Output found = layout.capture(); found.status != 0 || query.options.has("layout"))
            return scope.deliver(caller, found);
        // sattach ignores the 3 in 12_3.0 and 12+3.0, so the step that is checked must be named as it will
        // read it.
        const std::string plain = sys::cat(sys::leading_digits(step), ".", sys::after(step, '.'));
        require_confined(caller, plain);
        client.add({plain});
        client.program.fds[STDIN_FILENO] = caller.stdio[STDIN_FILENO].get();
        caller.instruct({Instruction::Kind::relay});
        return client.run();
    });
}

} // namespace chaperon
