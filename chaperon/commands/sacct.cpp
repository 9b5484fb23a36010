#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/query.hpp"
#include "chaperon/request/cluster.hpp"
#include "chaperon/scope/stored_texts.hpp"
#include "chaperon/scope/unmask.hpp"

namespace chaperon {
namespace {

// The same in every release from 22.05 on.
constexpr const char* default_fields = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";

bool asks_for_masked_field(const Options& options) {
    for (const auto& option : options.all())
        for (const auto& item : sys::split(option.name == "format" ? option.value.value_or("") : "", ',')) {
            const std::string name(sys::trim(sys::lower(sys::before(item, '%'))));
            for (const std::string_view masked :
                 {"all", "comment", "submitline", "stdout", "stderr", "stdin", "workdir"})
                if (masked.starts_with(name)) return true;
        }
    return false;
}

class Accounting {
public:
    explicit Accounting(const Caller& caller) : query_(caller), options_(query_.options) {
        query_.require_self("user");
        for (const auto& option : options_.all())
            if (option.name == "jobs") jobs_ = (jobs_ ? *jobs_ + "," : "") + option.value.value_or("");
    }

    int run() {
        const Caller& caller = query_.caller;
        Scope scope = Scope::of_accounting(caller, options_, jobs_);
        if (options_.has("batch-script") || options_.has("env-vars")) return show_stored_texts(scope);
        // sacct takes no further field with --long.
        const bool lists_all =
            scope.is_large() && !options_.has("long") && split_references(jobs_.value_or("")).empty();
        const bool lays_out = !query_.is_structured() && !options_.has("long") &&
                              (lists_all || asks_for_masked_field(options_));
        Client client =
            lays_out ? make_client("brief noheader parsable parsable2 delimiter") : make_client("");
        if (!lists_all) add_jobs(client, scope);
        if (lays_out && !options_.has("format") && !options_.has("brief"))
            client.add({sys::cat("--format=", default_fields)});
        // With --brief, sacct would put those fields after ours.
        if (lays_out && options_.has("brief")) client.add({"--format=JobID,State,ExitCode"});
        if (lays_out) client.add({"--parsable", "--delimiter=" + mark_, "--format=JobIDRaw"});
        Client::Output output = client.capture();
        if (query_.is_structured()) output.out = query_.structured(output.out, unmask_jobs(scope, style_));
        if (lays_out && !output.out.empty()) output.out = lay_out(read_table(output.out, scope));
        return scope.deliver(caller, output);
    }

private:
    using Table = std::vector<sys::Strings>;

    // Linux limits the size of one argument, and sacct adds these up.
    void add_jobs(Client& client, Scope& scope) const {
        constexpr size_t piece = 100'000;
        const std::string jobs = scope.select(jobs_);
        for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
            end = jobs.find(',', start + piece);
            client.add({"--jobs=" + jobs.substr(start, end - start)});
        }
    }

    // Without a list of jobs, sacct refuses. JSON would hold the stored texts as they are.
    int show_stored_texts(Scope& scope) const {
        if (query_.is_structured())
            sys::fail("--batch-script and --env-vars have no JSON or YAML form here; leave that out");
        Client client = make_client("noheader");
        if (jobs_) add_jobs(client, scope);
        Client::Output output = client.capture();
        output.out = unmask_stored_texts(output.out, query_.caller.context.session.policy,
                                         options_.has("batch-script"),
                                         !options_.has("noheader") || slurm_release(query_.caller) < 2311);
        return scope.deliver(query_.caller, output);
    }

    [[nodiscard]] Client make_client(const std::string& without) const {
        Client client = query_.client();
        client.add({sys::cat("--user=", query_.caller.context.account.uid)});
        const bool typed_format = options_.has("brief") || options_.has("long");
        for (const auto& option : options_.all()) {
            if (option.treatment != Treatment::handled ||
                sys::is_one_of(option.name, without + " jobs json user yaml"))
                continue;
            if (!option.from_variable || (&option == options_.find(option.name) && !typed_format))
                client.add({option.word()});
        }
        return client;
    }

    // The header, and then the unmasked rows. The last column is ours, and is dropped.
    [[nodiscard]] Table read_table(const std::string& text, const Scope& scope) const {
        Table table;
        for (const auto& row : sys::split(text, mark_ + "\n")) {
            sys::Strings cells = sys::split(row, mark_);
            if (cells.empty()) continue;
            const KnownJob* job = scope.find(job_of(cells.back()));
            if (job == nullptr && !table.empty()) continue;
            cells.pop_back();
            for (size_t i = 0; job != nullptr && !table.empty() && i < cells.size(); ++i)
                if (const auto field = field_named(table[0].at(i)))
                    cells[i] = unmask(*field, cells[i], *job, style_).value_or("");
            table.push_back(std::move(cells));
        }
        return table;
    }

    [[nodiscard]] std::string lay_out(const Table& table) const {
        if (!options_.has("parsable") && !options_.has("parsable2")) return lay_out_columns(table);
        const std::string delimiter = options_.value("delimiter").value_or("|");
        std::string text;
        for (size_t i = options_.has("noheader") ? 1 : 0; i < table.size(); ++i)
            text +=
                sys::cat(sys::join(table[i], delimiter), options_.has("parsable2") ? "" : delimiter, "\n");
        return text;
    }

    // The real header shows each column's width and side.
    [[nodiscard]] std::string lay_out_columns(const Table& table) const {
        Client client = make_client("noheader verbose");
        client.add({sys::cat("--jobs=", last_id)});
        const std::string header = client.query();
        const sys::Strings rules = sys::words(sys::lines(header).at(1));
        std::string text = options_.has("noheader") ? "" : header;
        for (size_t row = 1; row < table.size(); ++row) {
            for (size_t i = 0, start = 0; i < std::min(rules.size(), table[row].size());
                 start += rules[i++].size() + 1) {
                const size_t width = rules[i].size();
                const std::string& cell = table[row][i];
                text += fit(cell.size() > width ? cell.substr(0, width - 1) + "+" : cell, width,
                            header.at(start + width - 1) != ' ') +
                        " ";
            }
            text += "\n";
        }
        return text;
    }

    Query query_;
    const Options& options_;
    FileStyle style_ = file_style(query_.caller, options_.has("expand-patterns"));
    std::optional<std::string> jobs_;
    std::string mark_ = slurm::fresh_mark();
};

} // namespace

int sacct(const Caller& caller) { return Accounting(caller).run(); }

} // namespace chaperon
