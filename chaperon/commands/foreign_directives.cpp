#include "chaperon/commands/foreign_directives.hpp"

#include "chaperon/failure.hpp"

#include <ranges>

namespace chaperon {
namespace {

// SCHEDULER is the option table's name for their syntax.
std::vector<Option> parse(const std::string& scheduler, const sys::Strings& words) {
    Options options(scheduler);
    sys::Strings operands;
    try {
        operands = options.parse(words);
    } catch (const SlurmError& error) {
        throw SlurmError(sys::cat("sbatch:", sys::after(sys::before(error.what(), '\n'), ':'),
                                  "\nsbatch: error: Unrecognized command line parameter ?\n"));
    }
    if (!operands.empty()) throw SlurmError(sys::cat("sbatch: error: Invalid argument: ", operands[0], "\n"));
    return options.all();
}

// From a list of pairs like "out:output". Empty if it has no such NAME.
std::string counterpart(std::string_view name, std::string_view pairs) {
    for (const auto& pair : sys::words(pairs))
        if (sys::before(pair, ':') == name) return sys::after(pair, ':');
    return {};
}

unsigned long number_at(std::string_view text) {
    return sys::to_number(sys::leading_digits(text)).value_or(0);
}

class Pbs {
public:
    explicit Pbs(const Options& earlier) {
        for (const char* name : {"constraint", "export", "gres"})
            if (const auto value = earlier.value(name)) lists_[name] = *value;
    }

    void add(const std::string& name, const std::string& value) {
        constexpr std::string_view same =
            "start_time:begin account:account chdir:chdir error:error out:output array:array "
            "mail_user_list:mail-user job_name:job-name priority:nice destination:partition";
        if (const std::string option = counterpart(name, same); !option.empty()) set(option, value);
        if (name == "hold") result.words.emplace_back("--hold");
        if (name == "resource_list") add_resources(value);
        if (name == "mail_options") add_mail_types(sys::lower(value));
        if (name == "variable_list") extend("export", value);
        if (name == "attributes" && sys::lower(value).starts_with("umask="))
            result.umask = sys::after(value, '=');
        if (name == "attributes" && sys::lower(value).starts_with("depend="))
            set("dependency", sys::after(value, '='));
    }

    Translation result;

private:
    void set(std::string_view option, const auto& value) {
        result.words.push_back(sys::cat("--", option, "=", value));
    }

    void extend(const std::string& option, const std::string& item) {
        std::string& list = lists_[option];
        list += list.empty() ? item : "," + item;
        set(option, list);
    }

    void add_mail_types(const std::string& letters) {
        sys::Strings types;
        for (const auto& [letter, type] : {std::pair{'b', "BEGIN"}, {'e', "END"}, {'a', "FAIL"}})
            if (sys::includes(letters, letter)) types.emplace_back(type);
        if (sys::includes(letters, 'n')) types = {"NONE"};
        if (!types.empty()) set("mail-type", sys::join(types, ","));
    }

    // As in 2:ppn=4+host:gpus=1.
    void add_nodes(const std::string& list) {
        unsigned long nodes = 0;
        unsigned long tasks = 0;
        sys::Strings hosts;
        for (const auto& part : sys::split(sys::replace_all(list, "+", ":"), ':')) {
            if (part.starts_with("gpus="))
                set("gpus-per-node", sys::after(part, '='));
            else if (part.starts_with("ppn="))
                tasks += number_at(sys::after(part, '='));
            else if (!sys::leading_digits(part).empty())
                nodes += number_at(part);
            else if (!part.empty())
                hosts.push_back(part);
        }
        if (nodes > 0) set("nodes", nodes);
        if (tasks > 0) set("ntasks", tasks * std::max(nodes, 1UL));
        if (!hosts.empty()) set("nodelist", sys::join(hosts, ","));
    }

    // Slurm looks for a name that it knows at each character. Some values end at a comma, and some at a
    // colon.
    static std::map<size_t, std::pair<std::string, std::string>> resources_in(const std::string& list) {
        constexpr std::string_view to_comma =
            "accelerator arch cput file host mem naccelerators nice nodes opsys other "
            "pcput pmem proc pvmem software vmem walltime";
        std::map<size_t, std::pair<std::string, std::string>> resources;
        for (size_t start = 0, equals = 0; (equals = list.find('=', start)) != std::string::npos; ++start) {
            const std::string name = sys::lower(list.substr(start, equals - start));
            const bool to_colon = sys::is_one_of(name, "mpiprocs ncpus select");
            if (!to_colon && !sys::is_one_of(name, to_comma)) continue;
            const std::string value = sys::before(list.substr(equals + 1), to_colon ? ':' : ',');
            resources[start] = {name, value};
            start = equals + (name == "accelerator" ? 0 : value.size());
        }
        return resources;
    }

    void add_resources(const std::string& list) {
        constexpr size_t max_size = 4096;
        if (list.size() > max_size)
            sys::fail("a #PBS -l list is longer than the limit of ", max_size, " bytes");
        constexpr std::string_view same =
            "cput:time pcput:time walltime:time file:tmp mem:mem nice:nice select:nodes "
            "ncpus:mincpus mpiprocs:ntasks-per-node";
        std::map<std::string, unsigned long> numbers;
        for (auto [name, value] : resources_in(list) | std::views::values) {
            if (sys::is_one_of(name, "file mem") && sys::lower(value).ends_with('b')) value.pop_back();
            if (const std::string option = counterpart(name, same); !option.empty()) set(option, value);
            if (name == "nodes") add_nodes(value);
            if (name == "proc") extend("constraint", value);
            if (name == "accelerator" && sys::lower(value).starts_with("true"))
                numbers.emplace("naccelerators", 1);
            numbers[name] = number_at(value);
        }
        if (numbers.contains("select") && numbers["mpiprocs"] > 0 && numbers["ncpus"] > numbers["mpiprocs"])
            set("cpus-per-task", numbers["ncpus"] / numbers["mpiprocs"]);
        if (numbers["naccelerators"] > 0) extend("gres", sys::cat("gpu:", numbers["naccelerators"]));
    }

    std::map<std::string, std::string> lists_;
};

} // namespace

Translation translate_pbs(const sys::Strings& words, const Options& earlier) {
    Pbs pbs(earlier);
    for (const auto& option : parse("qsub", words)) pbs.add(option.name, option.value.value_or(""));
    return pbs.result;
}

Translation translate_bsub(sys::Strings words) {
    constexpr std::string_view same =
        "cwd:chdir error_file:error job_name:job-name hostname:nodelist tasks:ntasks "
        "memory_limit:mem-per-cpu output_file:output queue_name:partition time:time "
        "exclusive:exclusive";
    std::ranges::replace(words, "-cwd", "-c");
    Translation result;
    for (auto option : parse("bsub", words)) {
        const std::string value = option.value.value_or("");
        if (option.name == "hostname") option.value = sys::replace_all(value, " ", ",");
        if (option.name == "memory_limit" && sys::to_number(value)) option.value = value + "K";
        if (option.name == "tasks") option.value = sys::after(value, ','); // the greatest of a range
        option.name = counterpart(option.name, same);
        result.words.push_back(option.word());
    }
    return result;
}

} // namespace chaperon
