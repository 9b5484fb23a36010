#include "chaperon/budget/budget.hpp"
#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/job_processes.hpp"
#include "chaperon/commands/job_update.hpp"
#include "chaperon/commands/query.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/options/keywords.hpp"
#include "chaperon/scope/job_records.hpp"
#include "chaperon/scope/unmask.hpp"
#include "policy/wire/job.hpp"

#include <cstring>
#include <ranges>

#include <fcntl.h>

namespace chaperon {
namespace {

constexpr const char* verbs =
    "sho[w] u[pdate] write hold holdu uhold rel[ease] req[ueue] requeuehold top "
    "n[otify] wa[it_job] pin[g] vers[ion] he[lp] errnumstr errnostr pid[info] listp[ids]";
constexpr const char* job_entities = "j[obs] jobi[d] st[eps]";
constexpr const char* open_entities =
    "n[odes] nodena[me] pa[rtitions] partitionn[ame] c[onfig] hostn[ames] hostl[ist] hostlists[orted] "
    "li[censes] t[opology] d[aemons] a[liases] sl[urmd]";

class Control {
public:
    explicit Control(const Caller& caller)
        : query_(caller), caller_(caller), words_(query_.operands), client_(query_.client()) {}

    int run() {
        if (words_.empty()) return interact();
        const std::string verb = take_keyword(verbs, "");
        client_.add({"--", verb});
        if (verb == "show") return show();
        if (verb == "write") return write_script();
        if (verb == "pidinfo") return show_job_of_process(query_, client_, words_);
        if (verb == "listpids") return list_processes(query_, client_, words_);
        if (sys::is_one_of(verb, "ping version help errnumstr errnostr")) return pass();
        // An update writes the tag anew, so it needs the latest.
        return Scope::with_jobs(caller_, verb == "update" ? "" : sys::join(words_, ","), [&](Scope& scope) {
            const sys::Strings checked =
                verb == "update" ? check_update(caller_, scope, words_) : check_action(verb, scope);
            client_.add(checked);
            Client::Output output;
            change_within_budget(caller_, verb, checked, [&] {
                output = verb == "update" ? run_update(caller_, client_, checked) : client_.capture();
            });
            return scope.deliver(caller_, output);
        });
    }

private:
    [[nodiscard]] int interact() const {
        sys::Strings options;
        for (const auto& option : query_.options.all())
            if (!option.from_variable) options.push_back(option.word());
        caller_.instruct({Instruction::Kind::interact, "", 0, options});
        return 0;
    }

    std::string take_keyword(const std::string& keywords, const std::string& before) {
        const std::string word = words_.empty() ? "" : words_[0];
        const auto keyword = match_keyword(sys::before(word, '='), keywords);
        if (!keyword)
            deny("scontrol ", before, word, " is not allowed: it reaches beyond your jobs; you can use ",
                 before, sys::join(spell_out(keywords), ", "));
        if (!sys::includes(word, '='))
            words_.erase(words_.begin());
        else
            words_[0].erase(0, word.find('=') + 1);
        return *keyword;
    }

    int pass() {
        client_.add(words_);
        if (!query_.options.has("yaml")) return client_.run();
        // These show nothing that needs a filter, so the real client can write the YAML.
        for (auto& word :
             client_.program.arguments | std::views::take_while([](const auto& it) { return it != "--"; }))
            if (word.starts_with("--json")) word.replace(0, std::strlen("--json"), "--yaml");
        return client_.run();
    }

    int show() {
        const std::string entity = take_keyword(sys::cat(job_entities, " ", open_entities), "show ");
        client_.add({entity});
        if (!match_keyword(entity, job_entities)) {
            for (auto& word : words_)
                if (sys::includes(word, '/'))
                    word = client_.attach(sys::memory_file("hosts", caller_.read(word)));
            return pass();
        }
        if (entity == "steps" || words_.size() != 1 || query_.is_structured() || !sys::to_number(words_[0]))
            return Scope::with_queue(
                caller_, [&](Scope& scope) { return deliver_jobs(scope, ask_for_jobs(client_, scope)); });
        return show_one_job(entity);
    }

    // The cached job is enough if it is no array, and its record still has the cached name and tag.
    int show_one_job(const std::string& entity) {
        std::optional<Scope> known = Scope::of_known(caller_, words_[0]);
        if (const KnownJob* job = known ? known->find(job_of(words_[0])) : nullptr;
            known && job != nullptr && job->array_index == "N/A") {
            Client client = query_.client();
            client.add({"--", "show", entity});
            const Client::Output output = ask_for_jobs(client, *known);
            const auto has = [&](const std::string& part) { return sys::includes(output.out, part); };
            if (output.out.starts_with(sys::cat("JobId=", job->id, " JobName=", job->name, "\n")) &&
                has("=" + slurm::write_tag(job->tag.value_or(slurm::Tag{}))))
                return deliver_jobs(*known, output);
        }
        return Scope::with_queue(caller_, [&](Scope& scope) {
            scope.remember(caller_, words_[0]);
            return deliver_jobs(scope, ask_for_jobs(client_, scope));
        });
    }

    Client::Output ask_for_jobs(Client& client, Scope& scope) const {
        std::erase(client.program.arguments, "--oneliner");
        for (const auto& word : words_) {
            if (!job_of(word)) throw SlurmError("scontrol_print_job error: Invalid job id specified\n");
            client.add({scope.select(word)});
        }
        return client.capture();
    }

    [[nodiscard]] int deliver_jobs(const Scope& scope, Client::Output output) const {
        const FileStyle style = file_style(caller_, true);
        output.out = query_.is_structured()
                         ? query_.structured(output.out, unmask_jobs(scope, style))
                         : unmask_records(output.out, scope, style, query_.options.has("oneliner"));
        return scope.deliver(caller_, output);
    }

    int write_script() {
        take_keyword("batch[_script]", "write ");
        if (words_.empty() || words_.size() > 2 || !job_of(words_[0]))
            sys::fail("write batch_script takes a job id and perhaps a file");
        Scope scope = Scope::of_queue(caller_);
        client_.add({"batch_script", scope.select(words_[0]), "-"});
        Client::Output output = client_.capture();
        if (output.status != 0 || output.out.empty()) return scope.deliver(caller_, output);
        if (const KnownJob* job = scope.find(job_of(words_[0])); job != nullptr && job->tag)
            output.out = policy::unwrap_script(output.out);
        const std::string file = words_.size() == 2 ? words_[1] : sys::cat("slurm-", words_[0], ".sh");
        if (file != "-") {
            sys::write_all(caller_.open(file, O_WRONLY | O_CREAT | O_TRUNC).get(), output.out);
            output.out = sys::cat("batch script for job ", words_[0], " written to ", file, "\n");
        }
        return scope.deliver(caller_, output);
    }

    sys::Strings check_action(const std::string& verb, Scope& scope) const {
        sys::Strings checked;
        for (const auto& word : words_) {
            const std::string plain = sys::lower(word);
            const bool is_flag =
                verb.starts_with("requeue") &&
                (plain == "incomplete" || plain == "state=specialexit" || plain == "state=se");
            if (is_flag || (verb == "notify" && !checked.empty())) {
                checked.push_back(word);
                continue;
            }
            const std::string list =
                plain.starts_with("jobid=") || plain.starts_with("job=") ? sys::after(word, '=') : word;
            checked.push_back(scope.require(caller_, list));
            if (verb.starts_with("requeue")) require_tagged(scope, list, verb);
        }
        return checked;
    }

    Query query_;
    const Caller& caller_;
    sys::Strings words_;
    Client client_;
};

} // namespace

int scontrol(const Caller& caller) { return Control(caller).run(); }

} // namespace chaperon
