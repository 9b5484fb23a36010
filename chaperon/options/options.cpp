#include "chaperon/options/options.hpp"

#include "chaperon/failure.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <utility>

#include <getopt.h>
#include <unistd.h>

namespace chaperon {
namespace {

constexpr int first_index = 256; // above every letter
constexpr const char* options_with_files = "container epilog prolog task-epilog task-prolog";

// The table as getopt_long takes it.
struct Syntax {
    std::string letters;
    std::vector<option> names;
    std::map<int, const OptionSpec*> specs;
};

Syntax syntax_of(std::span<const OptionSpec> specs, bool stop_at_operand) {
    Syntax syntax{stop_at_operand ? "+" : "", {}, {}};
    for (const auto& spec : specs) {
        const int index = first_index + static_cast<int>(&spec - specs.data());
        syntax.specs[index] = &spec;
        for (const auto& name : spec.names)
            syntax.names.push_back({name.c_str(), static_cast<int>(spec.value), nullptr, index});
        for (const char letter : spec.letters) {
            syntax.specs[letter] = &spec;
            syntax.letters += letter + std::string(static_cast<size_t>(spec.value), ':');
        }
    }
    syntax.names.push_back({});
    return syntax;
}

// getopt_long's error messages are the real client's, but it can only print them, so stderr is swapped for a
// buffer.
int next_option(std::vector<char*>& argv, const Syntax& syntax, std::string& error_text) {
    error_text.assign(BUFSIZ, '\0');
    FILE* const buffer = fmemopen(error_text.data(), error_text.size() - 1, "w");
    if (buffer == nullptr) throw std::bad_alloc();
    FILE* const previous = std::exchange(stderr, buffer);
    const int index = getopt_long(static_cast<int>(argv.size()) - 1, argv.data(), syntax.letters.c_str(),
                                  syntax.names.data(), nullptr);
    (void)fclose(std::exchange(stderr, previous));
    error_text.resize(error_text.find('\0'));
    return index;
}

// Passed options whose values reach something outside.
void check_value(const std::string& name, const std::string& value) {
    if (name == "mpi" && !sys::is_made_of(value))
        deny("--mpi=", value, " is not allowed: it is no plugin's name; see --mpi=list");
    // scancel reads the file that such a list names.
    if ((name == "nodelist" || name == "nodes") && sys::includes(value, '/'))
        deny("--", name, "=", value,
             " is not allowed: it could name a file outside the sandbox; list the nodes");
    if (name == "pty")
        deny("--pty=", value, " is not allowed: it names a descriptor outside the sandbox; use --pty alone");
}

// The C library reads any file that TZ names.
bool is_time_zone(const std::string& text) {
    return sys::is_made_of(text, "+-/:,<>") && !text.starts_with('/') && !text.starts_with(":/");
}

} // namespace

void refuse_control_characters(std::string_view text) {
    if (std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f || c == '\\'; }))
        deny("\"", text,
             "\" is not allowed: the site's scripts could take its control character or backslash for a "
             "command; leave that out");
}

bool Option::names_file() const {
    return value && value->starts_with('/') && sys::is_one_of(name, options_with_files);
}

Options::Options(std::string command, const sys::Strings& site_options, bool trusted)
    : command_(std::move(command)), trusted_(trusted), specs_(options_of(command_, site_options)) {}

void Options::accept(const OptionSpec& spec, std::optional<std::string> value, const std::string& variable) {
    const std::string& name = spec.names[0];
    if (spec.treatment == Treatment::help) throw HelpWanted("--" + name);
    // With --bbf, sbatch would put the file before the job entry.
    if (spec.treatment == Treatment::denied && (!trusted_ || name == "bbf"))
        deny(variable.empty() ? "" : sys::cat("$", variable, ", like "), "--", name,
             variable.empty() ? "" : ",", " is not allowed: ", spec.why);
    if (value && spec.treatment == Treatment::passed && !trusted_) check_value(name, *value);
    // The real client runs in another directory.
    if (value && trusted_ && sys::is_one_of(name, options_with_files) && access(value->c_str(), F_OK) == 0)
        value = sys::under(sys::current_directory(), *value);
    const Treatment treatment = spec.treatment == Treatment::denied ? Treatment::passed : spec.treatment;
    options_.push_back({name, std::move(value), treatment, !variable.empty(), trusted_});
}

// Such as the option of a site's plugin. A value must be in the same word.
bool Options::accept_unknown(std::string_view word) {
    if (!trusted_ || !word.starts_with("--")) return false;
    const size_t equals = word.find('=');
    const std::string name(word.substr(0, equals).substr(2));
    for (const auto& spec : specs_)
        if (std::ranges::any_of(spec.names, [&](const auto& known) { return known.starts_with(name); }))
            return false;
    Option& option = options_.emplace_back(Option{name, std::nullopt, Treatment::passed, false, true});
    if (equals != std::string_view::npos) option.value = word.substr(equals + 1);
    return true;
}

sys::Strings Options::parse(const sys::Strings& arguments) {
    sys::Strings words = sys::concat({command_}, arguments);
    std::vector<char*> argv;
    for (auto& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);

    const Syntax syntax = syntax_of(specs_, is_submitter(command_));
    std::string error_text;
    optind = 0;
    for (int index = 0; (index = next_option(argv, syntax, error_text)) != -1;) {
        if (index == '?' && optopt == 0 && accept_unknown(argv.at(static_cast<size_t>(optind) - 1))) continue;
        if (index == '?') {
            if (command_ != "sacct" && command_ != "sstat")
                error_text += sys::cat("Try \"", command_, " --help\" for more information\n");
            throw SlurmError(error_text, is_submitter(command_) ? 255 : 1);
        }
        accept(*syntax.specs.at(index),
               optarg == nullptr ? std::nullopt : std::optional<std::string>(optarg));
    }
    return {argv.begin() + optind, argv.end() - 1};
}

void Options::read_variable(const std::string& name, const std::string& value, const std::string& option) {
    if (option.empty()) {
        // Slurm takes a node list with a slash for a file's name.
        if (!trusted_ && sys::includes(name, "NODELIST") && sys::includes(value, '/'))
            deny("$", name, " is not allowed to name a file; use --nodefile");
        variables_[name] = value;
        return;
    }
    const auto spec = std::ranges::find(specs_, option, [](const OptionSpec& it) { return it.names[0]; });
    if (spec == specs_.end()) sys::fail("the option table lacks --", option, " for $", name);
    accept(*spec, value, name);
    if (options_.back().treatment == Treatment::passed) variables_[name] = options_.back().value.value_or("");
}

// A variable like NAME_HET_GROUP_1 is checked and passed on. Only srun knows which component it is for, so we
// base no decision on it.
void Options::read_component_variable(const std::string& name, const std::string& value,
                                      const std::string& option) {
    const size_t known = options_.size();
    read_variable(name, value, option);
    options_.resize(known);
    if (!variables_.contains(name) || option == "clusters")
        deny("$", name, " is not allowed: it cannot be matched to its component; use --", option);
}

void Options::read_variables(const sys::Environment& environment) {
    for (const auto& [name, option] : variables_of(command_)) {
        if (const auto found = environment.find(name); found != environment.end())
            read_variable(name, found->second, option);
        const std::string component = name + "_HET_GROUP_";
        if (command_ != "srun" || option == "jobid") continue;
        for (auto it = environment.lower_bound(component);
             it != environment.end() && it->first.starts_with(component); ++it)
            if (sys::to_number(it->first.substr(component.size())))
                read_component_variable(it->first, it->second, option);
    }
    if (const auto zone = environment.find("TZ"); zone != environment.end() && is_time_zone(zone->second))
        variables_.insert(*zone);
}

void Options::add(const Options& later) {
    // A variable overrides a directive. But we put directives on the real command line, where they would win,
    // so such a directive is dropped.
    for (const auto& option : later.options_)
        if (option.from_variable)
            std::erase_if(options_, [&](const Option& earlier) { return earlier.name == option.name; });
    sys::append(options_, later.options_);
    variables_.insert(later.variables_.begin(), later.variables_.end());
}

const Option* Options::find(std::string_view name) const {
    const Option* last = nullptr;
    for (const auto& option : options_)
        if (option.name == name) last = &option;
    return last;
}

std::optional<std::string> Options::value(std::string_view name) const {
    const Option* option = find(name);
    return option == nullptr ? std::nullopt : option->value;
}

sys::Strings Options::words() const {
    sys::Strings words;
    for (const auto& option : options_)
        if (option.treatment == Treatment::passed && !option.from_variable) words.push_back(option.word());
    return words;
}

} // namespace chaperon
