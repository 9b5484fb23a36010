// Reads options as Slurm does, checks them against the table, and writes them out again in one plain form, so
// that the real client cannot read them differently.
#pragma once

#include "chaperon/option_table.hpp"
#include "sys/environment.hpp"

#include <stdexcept>

namespace chaperon {

// --help or the like was given. The message is that option.
struct HelpWanted : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Option {
    std::string name;
    std::optional<std::string> value;
    Treatment treatment = Treatment::passed;
    bool from_variable = false;

    [[nodiscard]] std::string word() const { return "--" + name + (value ? "=" + *value : ""); }
};

// The options of one command, or of one component of a heterogeneous job. Add the sources in rising
// precedence.
class Options {
public:
    explicit Options(std::string command, const sys::Strings& site_options = {});

    // Returns the operands.
    sys::Strings parse(const sys::Strings& arguments);
    void read_variables(const sys::Environment& environment);
    void add(const Options& later);

    // The last of that name; null if there is none.
    [[nodiscard]] const Option* find(std::string_view name) const;
    [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }
    [[nodiscard]] std::optional<std::string> value(std::string_view name) const;
    [[nodiscard]] const std::vector<Option>& all() const { return options_; }

    // What the real client gets of the options that are passed.
    [[nodiscard]] sys::Strings words() const;
    [[nodiscard]] const sys::Environment& variables() const { return variables_; }

private:
    void accept(const OptionSpec& spec, std::optional<std::string> value, const std::string& variable = {});
    void read_variable(const std::string& name, const std::string& value, const std::string& option);

    void read_component_variable(const std::string& name, const std::string& value,
                                 const std::string& option);

    std::string command_;
    std::span<const OptionSpec> specs_;
    std::vector<Option> options_;
    sys::Environment variables_;
};

} // namespace chaperon
