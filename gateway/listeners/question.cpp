#include "gateway/listeners/question.hpp"

#include "policy/network/network_rules.hpp"

#include <arpa/nameser.h>

namespace gateway {

using namespace std::string_literals;

std::optional<Question> question_of(const std::string& query) {
    Question question;
    size_t at = NS_HFIXEDSZ;
    if (query.size() <= at || (query[2] & 0xf8) != 0 || query.substr(4, 2) != "\0\1"s) return std::nullopt;
    while (at < query.size() && query[at] != 0) {
        const size_t size = static_cast<unsigned char>(query[at]);
        const std::string label = query.substr(at + 1, size);
        if (size > NS_MAXLABEL || !sys::is_made_of(label, "-")) return std::nullopt;
        question.name += label + ".";
        at += size + 1;
    }
    question.end = at + 1 + NS_QFIXEDSZ;
    if (question.end > query.size() || question.name.size() > NS_MAXCDNAME) return std::nullopt;
    question.name = policy::plain_name(question.name);
    question.type =
        static_cast<unsigned char>(query[at + 1]) << 8 | static_cast<unsigned char>(query[at + 2]);
    return question;
}

} // namespace gateway
