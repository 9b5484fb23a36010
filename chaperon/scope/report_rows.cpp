#include "chaperon/scope/report_rows.hpp"

namespace chaperon {

std::string rows_in_scope(const std::string& text, const Scope& scope, const std::string& mark) {
    // A line without an id is a header, or the rest of a row that holds a newline.
    bool is_shown = true;
    const auto judge = [&](std::string_view start) {
        if (const auto id = sys::to_number(sys::leading_digits(sys::trim(start))))
            is_shown = scope.find(id) != nullptr;
        return is_shown;
    };
    sys::Strings pieces = sys::split(text, mark);
    for (size_t i = 0; i + 1 < pieces.size(); i += 2) pieces[i].resize(pieces[i].rfind('\n') + 1);
    std::string shown;
    for (const auto& line : sys::lines(pieces.empty() ? "" : pieces[0]))
        if (judge(line)) shown += line + "\n";
    for (size_t i = 1; i + 1 < pieces.size(); i += 2)
        if (judge(pieces[i])) shown += pieces[i + 1];
    return shown;
}

} // namespace chaperon
