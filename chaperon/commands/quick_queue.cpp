#include "chaperon/commands/quick_queue.hpp"

#include "chaperon/scope/queue_format.hpp"

#include <set>

namespace chaperon {
namespace {

// The same in every release from 22.05 on.
constexpr const char* default_format = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
// None of these prints anything but the rows, or lets another user's in.
constexpr const char* plain_options = "accounts all array format hide jobs local me name noconvert nodelist "
                                      "noheader partitions qos reservation sort states";

std::string_view take_cell(std::string_view& text, std::string_view mark) {
    const std::string_view cell = text.substr(0, text.find(mark));
    text.remove_prefix(std::min(cell.size() + mark.size(), text.size()));
    return cell;
}

bool is_plain(const Query& query, const std::string& format) {
    const auto is_allowed = [&](const Option& option) {
        return sys::is_one_of(option.name, plain_options) ||
               (option.name == "users" && query.caller.context.is_self(option.value.value_or("")));
    };
    return std::ranges::all_of(query.options.all(), is_allowed) && sys::includes(format, '%') &&
           !sys::includes(sys::lower(format), "%all") && QueueFormat().rewrite_letters(format) == format;
}

} // namespace

std::optional<int> show_queue_quickly(const Query& query, const std::optional<std::string>& jobs) {
    const Context& context = query.caller.context;
    const std::string format = query.options.value("format").value_or(default_format);
    if (!is_plain(query, format)) return std::nullopt;
    // A job that is out of scope must seem not to exist, which takes the slow way.
    std::set<unsigned long> unknown;
    for (const auto& reference : split_references(jobs.value_or(""))) {
        if (!sys::to_number(reference) || !job_of(reference)) return std::nullopt;
        if (!context.known_jobs.recall(std::stoul(reference))) unknown.insert(std::stoul(reference));
    }
    if (jobs && split_references(*jobs).empty()) return std::nullopt;

    const std::string mark = sys::random_token();
    Client client = query.client();
    client.add({"--me", sys::cat("--format=%A", mark, "%Z", mark, "%k", mark, format)});
    if (jobs) client.add({"--jobs=" + sys::join(split_references(*jobs), ",")});
    const Client::Output output = client.capture();

    // A row's id ends the piece before it.
    std::string shown;
    std::string_view rest = output.out;
    std::string_view last_comment;
    KnownJob job;
    for (std::string_view id = take_cell(rest, mark); !rest.empty();) {
        const std::string_view directory = take_cell(rest, mark);
        const std::string_view comment = take_cell(rest, mark);
        const std::string_view piece = take_cell(rest, mark);
        const std::string_view row = piece.substr(0, piece.rfind('\n') + 1);
        if (comment != std::exchange(last_comment, comment))
            job.tag = slurm::read_tag(slurm::find_tag(comment));
        // The site has replaced the comment, and --format has no letter for the tag's other place.
        if (directory == slurm::given_directory && (!job.tag || job.tag->directory.empty()))
            return std::nullopt;
        job.id = sys::to_number(id).value_or(0);
        if (id == "JOBID" || covers(context, job)) {
            shown += row;
            unknown.erase(job.id);
        }
        id = piece.substr(row.size());
    }
    if (!unknown.empty()) return std::nullopt;
    query.caller.print(shown);
    query.caller.print_error(output.err);
    return output.status;
}

} // namespace chaperon
