#include "policy/plan/mounts/secret_filter.hpp"

#include "policy/model/secret_shapes.hpp"
#include "policy/model/variable_rules.hpp"
#include "sys/environment.hpp"
#include "sys/error.hpp"

namespace policy {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr std::string_view blanks = " \t", line_ends = "\r\n";
// A shorter value of a key, or of a function's own variable, is a setting such as an editor's key.
constexpr size_t shortest_secret = 5;
constexpr size_t max_known = 1000;

bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_in_name(char c) { return sys::is_name_character(c) || c == '-'; }
size_t skip(std::string_view text, size_t at, std::string_view these) {
    return std::min(text.find_first_not_of(these, at), text.size());
}
size_t line_end(std::string_view text, size_t at) {
    return std::min(text.find_first_of(line_ends, at), text.size());
}

// Just after the quotes or brackets that open at START. Where they never close, the line ends them.
size_t group_end(std::string_view text, size_t start) {
    const char open = text[start];
    const size_t bracket = std::string_view("({").find(open);
    const char close = bracket == npos ? open : std::string_view(")}")[bracket];
    for (size_t at = start + 1, depth = 1; at < text.size(); ++at) {
        if (text[at] == '\\' && open != '\'')
            ++at;
        else if (text[at] == close && --depth == 0)
            return at + 1;
        else if (text[at] == open && open != close)
            ++depth;
    }
    return line_end(text, start);
}

// The end of the shell's word at START, or of the quotes that it stands in.
size_t word_end(std::string_view text, size_t at, char enclosing) {
    while (at < text.size() && text[at] != enclosing && !sys::includes(" \t\r\n;&|)}", text[at])) {
        if (is_quote(text[at]) || sys::includes("`({", text[at]))
            at = group_end(text, at);
        else
            at += text[at] == '\\' ? 2 : 1;
    }
    return std::min(at, text.size());
}

std::string_view unquoted(std::string_view value) {
    return value.size() > 1 && is_quote(value[0]) && value.back() == value[0]
               ? value.substr(1, value.size() - 2)
               : value;
}

class Filter {
public:
    Filter(std::string_view text, Syntax syntax, const Policy& policy, sys::Strings& known)
        : text_(text), syntax_(syntax), policy_(policy), known_(known) {}

    std::string run() {
        while (at_ < text_.size()) {
            if (sys::is_name_character(text_[at_]) && (at_ == 0 || !sys::is_name_character(text_[at_ - 1])))
                take_word();
            else
                keep(at_ + 1);
        }
        for (const auto& secret : known_) result_ = sys::replace_all(result_, secret, "removed");
        return result_;
    }

private:
    void keep(size_t end) {
        for (; at_ < end; ++at_) {
            const char c = text_[at_];
            if (c == '\n') std::tie(line_, quote_) = std::pair(at_ + 1, '\0');
            if (is_quote(c) && (at_ == 0 || text_[at_ - 1] != '\\') && (quote_ == 0 || quote_ == c))
                quote_ = quote_ == 0 ? c : '\0';
            result_ += c;
        }
    }

    void replace(size_t end, std::string_view replacement) {
        result_ += replacement;
        at_ = end;
    }

    // The last few words of the current shell command.
    [[nodiscard]] std::vector<std::string_view> words_before() const {
        constexpr size_t reach = 200;
        const size_t start = std::max(line_, at_ - std::min(at_, reach));
        std::vector<std::string_view> words;
        for (size_t at = start, word = start; at <= at_; ++at) {
            const char c = at == at_ ? ' ' : text_[at];
            const bool ends_command = c == ';' || c == '&' || c == '|';
            if (!ends_command && !is_quote(c) && c != '(' && c != ' ' && (c < '\t' || c > '\r')) continue;
            if (at > word) words.push_back(text_.substr(word, at - word));
            if (ends_command) words.clear();
            word = at + 1;
        }
        return words;
    }

    [[nodiscard]] bool follows(std::string_view words) const {
        return std::ranges::any_of(words_before(), [&](auto word) { return sys::is_one_of(word, words); });
    }

    void take_word() {
        const std::string_view rest = text_.substr(at_);
        const std::string name(rest.begin(), std::ranges::find_if_not(rest, is_in_name));
        if (const size_t url = url_length(rest))
            replace(at_ + url, url_without_secrets(rest.substr(0, url)));
        else if (const size_t token = known_token_length(rest))
            replace(at_ + token, "removed");
        else if (const size_t login = login_length(rest))
            replace(at_ + login, "");
        else if (!take_password_option(name) && !take_value_of(name))
            keep(at_ + std::min(name.find('-'), name.size()));
    }

    // The options by which these programs take a password, whose names do not say so.
    bool take_password_option(const std::string& name) {
        if (syntax_ != Syntax::shell || !text_.substr(0, at_).ends_with('-')) return false;
        // The options that come later are those of the command that sshpass runs.
        const auto words = words_before();
        const bool is_for_sshpass =
            words.size() > 1 && words.back() == "-" && words[words.size() - 2].ends_with("sshpass");
        const bool is_attached = name.size() > 1 && name[0] == 'p' && text_.substr(0, at_).ends_with(" -") &&
                                 (is_for_sshpass || follows("mysql mysqldump mariadb"));
        const bool is_login = (name == "u" || name == "user") && follows("curl");
        if (!is_attached && !is_login && (name != "p" || !is_for_sshpass)) return false;
        const size_t start = is_attached ? at_ + 1 : skip(text_, at_ + name.size(), blanks);
        const size_t end = word_end(text_, start, enclosing_at(start));
        const std::string_view value = text_.substr(start, end - start);
        if (value.find('$') != npos || (is_login && value.find(':') == npos)) return false;
        keep(start);
        replace(end, "removed");
        return true;
    }

    struct Value {
        size_t start = 0, end = 0;
        std::string_view empty = {}; // what stands in its place
    };

    // A quote at START opens the value, unless it plainly closes what the name stands in. In Vim's comments
    // it does not.
    [[nodiscard]] char enclosing_at(size_t start) const {
        const bool opens = start + 1 < text_.size() && text_[start] == quote_ &&
                           !sys::includes(" \t\r\n;)$|&<>", text_[start + 1]);
        return opens ? '\0' : quote_;
    }

    // As in `name = value`, `"name": "value"` and `Name: value`. It goes on to the end of its line or its
    // quotes.
    [[nodiscard]] std::optional<Value> keyed_value(size_t after) const {
        const bool closes = after < text_.size() && quote_ != 0 && text_[after] == quote_;
        const size_t sign = skip(text_, after + (closes ? 1 : 0), blanks);
        const size_t start = skip(text_, sign + 1, blanks);
        if (start >= text_.size() || (text_[sign] != '=' && text_[sign] != ':') ||
            (start == sign + 1 && !closes && text_[sign] == ':'))
            return std::nullopt;
        // In a shell, that is a comparison or a message, unless it is a header or JSON in quotes.
        if (syntax_ == Syntax::shell && (text_[sign] != ':' || quote_ == 0)) return std::nullopt;
        const char enclosing = closes ? '\0' : enclosing_at(start);
        if (is_quote(text_[start]) && text_[start] != enclosing)
            return Value{start, group_end(text_, start), text_[start] == '"' ? R"("")" : "''"};
        if (syntax_ == Syntax::code || sys::includes("{[=", text_[start])) return std::nullopt;
        if (enclosing != 0)
            return Value{start, std::min(text_.find(enclosing, start), line_end(text_, start))};
        return Value{start, closes ? word_end(text_, start, ',') : line_end(text_, start),
                     closes ? "null" : R"("")"};
    }

    [[nodiscard]] std::optional<Value> value_of(const std::string& name) const {
        const size_t after = at_ + name.size();
        const std::string_view before = text_.substr(0, at_);
        const std::string_view rest = text_.substr(after);
        const auto word = [&](size_t start, std::string_view empty) {
            return Value{start, word_end(text_, start, enclosing_at(start)), empty};
        };
        if (before.ends_with("${") && (rest.starts_with(":=") || rest.starts_with(":-")))
            return Value{after + 2, group_end(text_, at_ - 1) - 1};
        if (syntax_ == Syntax::shell && (before.ends_with('$') || before.ends_with("${")))
            return std::nullopt;
        const auto is_bare = [&] {
            return rest.size() > 1 && !is_quote(rest[1]) && rest[1] != ' ' &&
                   (syntax_ == Syntax::other || follows("set setenv") || name == sys::upper(name));
        };
        if (rest.starts_with('=') && !rest.starts_with("==") && (syntax_ == Syntax::shell || is_bare()))
            return word(after + 1, "");
        // As in a list of arguments: "--name", "value".
        if (const size_t start = skip(text_, after + 2, " \t\r\n");
            before.ends_with("--") && quote_ != 0 && rest.starts_with(sys::cat(quote_, ",")) &&
            start < text_.size() && is_quote(text_[start]) && !text_.substr(start + 1).starts_with('-'))
            return Value{start, group_end(text_, start), text_[start] == '"' ? R"("")" : "''"};
        const size_t next = skip(text_, after, blanks);
        if (next > after && (before.ends_with("--") || follows("setenv set-environment -x -gx -Ux -xg")) &&
            !text_.substr(next).starts_with('-'))
            return word(next, quote_ == '"' ? "''" : R"("")");
        if (next < text_.size() && text_[next] == '"' && next > after && follows("setq"))
            return Value{next, group_end(text_, next), R"("")"};
        return keyed_value(after);
    }

    bool take_value_of(const std::string& name) {
        const auto found = value_of(name);
        if (!found || found->end <= found->start) return false;
        const std::string_view value = unquoted(text_.substr(found->start, found->end - found->start));
        const VariableRule rule = rule_for_variable(policy_, name, value);
        // A variable that the user has let in stays whole. One that is blocked for its URL loses only that
        // part.
        if (rule.is_exempt && policy_.credential_in(name) == nullptr) {
            keep(found->end);
            return true;
        }
        if ((!rule.blocked || rule.by_value) && policy_.credential_in(name) == nullptr) return false;
        const bool is_assignment = syntax_ == Syntax::shell && found->start == at_ + name.size() + 1 &&
                                   text_[found->start - 1] == '=' && sys::is_variable_name(name) &&
                                   !text_.substr(0, at_).ends_with('-');
        const bool is_exported = is_assignment && (name == sys::upper(name) || follows("export -x"));
        if (!is_exported && (value.size() < shortest_secret || value.starts_with('<') ||
                             value.starts_with('(') || (value.starts_with('$') && !value.starts_with("$'"))))
            return false;
        if (is_distinctive(value) && known_.size() < max_known && !sys::contains(known_, value))
            known_.emplace_back(value);
        if (!is_assignment) keep(found->start);
        replace(found->end, is_assignment ? "SANDBOX_REMOVED=" + name : std::string(found->empty));
        return true;
    }

    std::string_view text_;
    Syntax syntax_;
    const Policy& policy_;
    sys::Strings& known_;
    std::string result_;
    size_t at_ = 0, line_ = 0;
    char quote_ = 0; // that is open in this line
};

} // namespace

bool is_distinctive(std::string_view secret) {
    constexpr size_t shortest = 12;
    return secret.size() >= shortest && sys::is_made_of(secret, "-+=") &&
           secret.find_first_of("0123456789") != npos;
}

std::string without_secrets(std::string_view text, Syntax syntax, const Policy& policy, sys::Strings& known) {
    return Filter(text, syntax, policy, known).run();
}

} // namespace policy
