#include "launcher/review.hpp"

#include "held/index_marks.hpp"
#include "policy/model/store.hpp"
#include "sys/diff.hpp"
#include "sys/directory.hpp"
#include "sys/json_text.hpp"

#include <iostream>

#include <nlohmann/json.hpp>
#include <termios.h>
#include <unistd.h>

namespace launcher {
namespace {

using held::Change;
using Answer = Arguments::Answer;

held::Files versions_of(const Change& change) {
    held::Files versions;
    held::set_file(versions, "accepted", change.accepted);
    held::set_file(versions, "held", change.held);
    return versions;
}

class Review {
public:
    Review(const Prepared& prepared, const Arguments& arguments)
        : project_(prepared.session.project), holding_(prepared.session, prepared.plan) {
        if (holding_.directory.empty())
            sys::fail(policy::store_base(prepared.session),
                      " cannot be written; set homes_dir to another place");
        sys::open_private_directory(prepared.plan.store.parents.at(0));
        holding_.reconcile_everywhere();

        sys::Strings paths;
        for (const auto& typed : arguments.paths) {
            const std::string path = paths.emplace_back(typed_path(typed, project_));
            if (std::ranges::none_of(holding_.changes,
                                     [&](const Change& it) { return sys::within(it.path(), path); }))
                sys::fail("no change to ", typed, " is held");
        }
        std::ranges::copy_if(holding_.changes, std::back_inserter(changes), [&](const Change& it) {
            return paths.empty() || sys::within_any(it.path(), paths);
        });
    }

    [[nodiscard]] std::string name_of(const Change& change) const {
        return change.path().starts_with(project_ + "/") ? change.path().substr(project_.size() + 1)
                                                         : change.path();
    }

    [[nodiscard]] std::string diff_of(const Change& change) const {
        if (!change.problem.empty())
            return sys::printable(sys::cat(
                       name_of(change), " cannot be shown, so it can only be rejected: ", change.problem)) +
                   "\n";
        const auto type_of = [](const std::optional<held::File>& file) {
            if (!file) return "missing";
            if (S_ISLNK(file->mode)) return "link";
            return (file->mode & S_IXUSR) != 0 ? "program" : "file";
        };
        const auto text_of = [](const std::optional<held::File>& file) {
            return file ? std::optional(file->bytes) : std::nullopt;
        };
        return sys::cat(
            sys::printable(name_of(change)), ": ", type_of(change.accepted), " -> ", type_of(change.held),
            change.is_git_link ? ", through which git can write" : "", "\n",
            sys::unified_diff(name_of(change), text_of(change.accepted), text_of(change.held), true));
    }

    // Whether `review` has shown anything before, and not this.
    [[nodiscard]] bool is_unseen(const Change& change) const {
        const auto& shown = holding_.state.shown;
        return !shown.empty() &&
               (!shown.contains(change.path()) || shown.at(change.path()) != versions_of(change));
    }

    void note_as_shown() {
        holding_.update([&](held::State& state) {
            for (const auto& change : changes) state.shown[change.path()] = versions_of(change);
        });
    }

    // What is written is the version in memory, which is the one that was shown. Returns what to tell the
    // user.
    std::string answer(const Change& change, Answer answer) {
        if (answer == Answer::none) return {};
        if (answer == Answer::accept && !change.problem.empty())
            sys::fail(name_of(change), " can only be rejected: ", change.problem);
        std::string kept;

        holding_.reconcile();
        holding_.update([&](held::State& state) {
            const auto is_unchanged = [&](const Change& it) {
                return it.path() == change.path() && it.accepted == change.accepted &&
                       it.is_git_link == change.is_git_link &&
                       (answer == Answer::accept || it.held == change.held);
            };
            if (std::ranges::none_of(holding_.changes, is_unchanged))
                sys::fail(name_of(change), " has changed since it was shown; review it again");
            if (answer == Answer::reject) {
                kept = holding_.reject(change);
            } else {
                if (change.accepted) kept = holding_.copies.keep_aside(change.path(), *change.accepted);
                holding_.accept(change);
                if (!change.is_git_link)
                    held::set_file(state.items[change.item].previous, change.name, change.accepted);
            }
            state.shown.erase(change.path());
        });
        return sys::cat(answer == Answer::accept ? "accepted " : "rejected ", name_of(change),
                        kept.empty()
                            ? ""
                            : sys::cat("; for now ", answer == Answer::accept ? "your earlier version" : "it",
                                       " is kept in ", kept));
    }

    void finish(bool has_answered) {
        holding_.reconcile();
        holding_.tidy();
        if (holding_.changes.empty()) holding_.update([](held::State& state) { state.shown.clear(); });
        if (!held::mark_changes(holding_, [](const Change&) { return true; }))
            holding_.warnings.insert(
                "git's index is locked; run `agent-sandbox review` again once it is not");
        report_all(has_answered ? holding_.take_warnings()
                                : sys::Strings(holding_.warnings.begin(), holding_.warnings.end()));
    }

    std::vector<Change> changes;

private:
    const std::string& project_;
    held::Holding holding_;
};

// What was typed before the question, perhaps by a program that has run on this terminal, is no answer.
Answer ask() {
    for (std::string line;;) {
        tcflush(STDIN_FILENO, TCIFLUSH);
        sys::write_all(STDERR_FILENO, "Accept, reject, or leave for later? [a/r/L] ");
        if (!std::getline(std::cin, line)) return Answer::none;
        const std::string word = sys::lower(sys::trim(line));
        if (sys::is_one_of(word, "a accept y yes")) return Answer::accept;
        if (sys::is_one_of(word, "r reject")) return Answer::reject;
        if (word.empty() || sys::is_one_of(word, "l leave later n no")) return Answer::none;
    }
}

} // namespace

int review(const Prepared& prepared, const Arguments& arguments) {
    Review review(prepared, arguments);
    const bool asks = arguments.answer == Answer::none && !arguments.json && isatty(STDIN_FILENO) != 0 &&
                      isatty(STDOUT_FILENO) != 0;
    const bool is_stale =
        arguments.answer == Answer::accept &&
        std::ranges::any_of(review.changes, [&](const Change& it) { return review.is_unseen(it); });
    if (arguments.answer == Answer::none || is_stale) review.note_as_shown();
    bool has_failed = is_stale;
    sys::Json listed = sys::Json::array();
    for (const auto& change : review.changes) {
        const std::string diff = review.diff_of(change);
        if (!arguments.json && arguments.answer != Answer::reject) sys::write_all(STDOUT_FILENO, diff);
        const Answer answer = asks ? ask() : arguments.answer;
        std::string outcome;
        const std::string error =
            is_stale ? "" : sys::error_of([&] { outcome = review.answer(change, answer); });
        has_failed |= !error.empty();
        outcome += error;
        if (!outcome.empty() && !arguments.json) sys::report(outcome);
        listed.push_back({{"path", review.name_of(change)}, {"patch", diff}, {"outcome", outcome}});
    }
    review.finish(asks || arguments.answer != Answer::none);
    if (arguments.json) sys::write_all(STDOUT_FILENO, sys::to_text({{"changes", listed}}, 2));
    if (review.changes.empty() && !arguments.json) sys::report("no change is held");
    if (is_stale)
        sys::report(
            "nothing was accepted, since this is not what `review` last showed; read it, and accept again");
    return static_cast<int>(has_failed);
}

} // namespace launcher
