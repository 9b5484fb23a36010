// A Query is the parsed request of a command that submits nothing.
#pragma once

#include "chaperon/options/options.hpp"
#include "chaperon/request/client.hpp"
#include "chaperon/scope/structured.hpp"

namespace chaperon {

struct Query {
    explicit Query(const Caller& from);

    // The real command, with the options and variables that are passed. For --yaml it is asked for JSON,
    // which we can filter.
    [[nodiscard]] Client client() const;
    // Whether --json or --yaml was given.
    [[nodiscard]] bool is_structured() const { return options.has("json") || options.has("yaml"); }
    // The client's JSON after FILTER, in the form that was asked for.
    [[nodiscard]] std::string structured(const std::string& text, const DocumentFilter& filter = {}) const {
        return filter_document(text, filter, options.has("yaml"));
    }
    // Denies an option that names anyone but the user.
    void require_self(std::string_view option) const;
    // Takes the operand that squeue and sprio accept as the value of a bare option, as in `-j 12`.
    std::optional<std::string> take_value(std::string_view option);
    void refuse_operands() const;

    const Caller& caller;
    Options options;
    sys::Strings operands;
};

} // namespace chaperon
