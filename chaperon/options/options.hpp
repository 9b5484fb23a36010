// The parser for Slurm's options. It reads them as Slurm does, checks them against the table, and writes them
// out again as --name=value, so that the real client cannot read them differently.
#pragma once

#include "chaperon/options/option_table.hpp"
#include "sys/environment.hpp"

#include <stdexcept>

namespace chaperon {

// --help or the like was given. The message is that option.
struct HelpWanted : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// A site's prologs get a job's name and the like in variables, and Slurm obeys the lines that they print. The
// echo of some shells makes a control character of a backslash.
void refuse_control_characters(std::string_view text);

struct Option {
    std::string name;
    std::optional<std::string> value;
    Treatment treatment = Treatment::passed;
    bool from_variable = false;
    bool trusted = false; // the user has typed it, outside any sandbox

    // Whether its value is the path of a program or bundle that Slurm opens outside.
    [[nodiscard]] bool names_file() const;
    [[nodiscard]] std::string word() const { return "--" + name + (value ? "=" + *value : ""); }
};

// The options of one command, or of one component of a heterogeneous job. Add the sources in rising
// precedence.
class Options {
public:
    // What is TRUSTED is not checked, and may be unknown to the table.
    explicit Options(std::string command, const sys::Strings& site_options = {}, bool trusted = false);

    // Returns the operands.
    sys::Strings parse(const sys::Strings& arguments);
    void read_variables(const sys::Environment& environment);
    void add(const Options& later);

    // The last of that name; null if there is none.
    [[nodiscard]] const Option* find(std::string_view name) const;
    [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }
    [[nodiscard]] bool trusts(std::string_view name) const { return has(name) && find(name)->trusted; }
    [[nodiscard]] std::optional<std::string> value(std::string_view name) const;
    [[nodiscard]] const std::vector<Option>& all() const { return options_; }

    // What the real client gets of the options that are passed.
    [[nodiscard]] sys::Strings words() const;
    [[nodiscard]] const sys::Environment& variables() const { return variables_; }

private:
    void accept(const OptionSpec& spec, std::optional<std::string> value, const std::string& variable = {});
    bool accept_unknown(std::string_view word);
    void read_variable(const std::string& name, const std::string& value, const std::string& option);
    void read_component_variable(const std::string& name, const std::string& value,
                                 const std::string& option);

    std::string command_;
    bool trusted_;
    std::span<const OptionSpec> specs_;
    std::vector<Option> options_;
    sys::Environment variables_;
};

} // namespace chaperon
