#include "chaperon/options/keywords.hpp"

namespace chaperon {

sys::Strings spell_out(std::string_view keywords) {
    return sys::words(sys::replace_all(sys::replace_all(keywords, "[", ""), "]", ""));
}

std::optional<std::string> match_keyword(std::string_view word, std::string_view keywords) {
    for (const auto& keyword : sys::words(keywords)) {
        std::string full = spell_out(keyword).at(0);
        if (word.size() >= std::min(keyword.find('['), keyword.size()) &&
            sys::lower(full).starts_with(sys::lower(word)))
            return full;
    }
    return std::nullopt;
}

} // namespace chaperon
