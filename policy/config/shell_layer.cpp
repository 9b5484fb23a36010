// The subset of bash in which the bash tool's configs are written: assignments, arrays, quotes, comments,
// $NAME, and a guard on $_PROJECT_DIR. Words come out in the form that expand() takes.
#include "policy/config/layer.hpp"
#include "sys/error.hpp"

namespace policy {
namespace {

class Parser {
public:
    Parser(std::string text, std::string file) : text_(std::move(text)), file_(std::move(file)) {}

    Layer parse() {
        while (skip(" \t\n;"), !done()) {
            if (accept("[["))
                guard();
            else
                assignment();
        }
        for (const auto& [name, local] : locals_)
            if (!local.used) layer_.unknown.push_back(sys::cat(local.origin, ": ", unknown_key(name)));
        return std::move(layer_);
    }

private:
    // A variable that is no setting, but that later lines may use.
    struct Local {
        std::string text, origin;
        bool used = false;
    };

    [[nodiscard]] bool done() const { return at_ >= text_.size(); }
    [[nodiscard]] bool at_any(std::string_view set) const {
        return !done() && sys::contains(set, text_[at_]);
    }
    [[nodiscard]] std::string origin() const { return sys::cat(file_, ":", line_); }

    [[noreturn]] void refuse(std::string_view what) const {
        sys::fail(origin(), ": ", what, "; this file is read, not run, so it can only assign values");
    }

    char next() {
        if (done()) sys::fail(opened_, ": a quote or parenthesis is never closed");
        if (text_[at_] == '\n') ++line_;
        return text_[at_++];
    }

    bool accept(std::string_view token) {
        if (text_.compare(at_, token.size(), token) != 0) return false;
        for (size_t i = 0; i < token.size(); ++i) next();
        return true;
    }

    // Also skips comments and line continuations.
    void skip(std::string_view blanks) {
        while (true) {
            if (at_any("#"))
                at_ = std::min(text_.find('\n', at_), text_.size());
            else if (at_any(blanks))
                next();
            else if (!accept("\\\n"))
                return;
        }
    }

    bool accept_token(std::string_view token) {
        skip(" \t");
        return accept(token);
    }

    std::string name() {
        std::string result;
        while (!done() && sys::is_name_character(text_[at_])) result += next();
        return result;
    }

    // After a dollar sign.
    std::string variable() {
        const bool braced = accept("{");
        const std::string variable = name();
        if (!sys::is_variable_name(variable) || (braced && !accept("}")))
            refuse("only $NAME and ${NAME} can be expanded");
        if (const auto local = locals_.find(variable); local != locals_.end()) {
            local->second.used = true;
            expanded_ += local->second.text.size();
            if (expanded_ > max_config_size) refuse("variables expand to too much");
            return local->second.text;
        }
        if (find_setting(sys::lower(variable)) != nullptr)
            refuse("one setting cannot be expanded in another");
        return sys::cat("${", variable == "_PROJECT_DIR" ? "SANDBOX_PROJECT_DIR" : variable, "}");
    }

    static std::string literal(char c, bool in_pattern) {
        if (c == '$') return "$$";
        return in_pattern && sys::includes("*?[\\", c) ? std::string{'\\', c} : std::string{c};
    }

    std::string double_quoted(bool in_pattern) {
        std::string result;
        while (!accept("\"")) {
            if (accept("\\\n")) continue;
            const char c = next();
            if (c == '`') refuse("a command cannot be substituted");
            if (c == '$')
                result += variable();
            else
                result += literal(c == '\\' && at_any("$`\"\\") ? next() : c, in_pattern);
        }
        return result;
    }

    std::string word(bool in_pattern = false) {
        std::string result;
        while (!done() && !at_any(" \t\n;)")) {
            if (accept("\\\n")) continue;
            if (at_any("(|&<>`{")) refuse(sys::cat("unexpected \"", text_[at_], "\""));
            const char c = next();
            if (c == '\'' || c == '"') opened_ = origin();
            if (c == '\'')
                while (!accept("'")) result += literal(next(), in_pattern);
            else if (c == '"')
                result += double_quoted(in_pattern);
            else if (c == '$')
                result += variable();
            else
                result += c == '\\' ? literal(next(), in_pattern) : std::string{c};
        }
        return result;
    }

    Values array() {
        const std::string start = origin();
        Values values;
        while (skip(" \t\n"), !accept(")")) {
            if (done()) sys::fail(start, ": a parenthesis is never closed");
            if (at_any(";")) refuse("unexpected \";\"");
            const std::string place = origin();
            values.push_back({word(), place});
        }
        return values;
    }

    void assignment() {
        const std::string place = opened_ = origin();
        const std::string key = name();
        const bool adds = accept("+=");
        if (!sys::is_variable_name(key) || (!adds && !accept("=")))
            refuse("expected NAME=VALUE or NAME+=(...)");
        const bool is_array = accept("(");
        Values values = is_array ? array() : Values{};
        if (!is_array) values.push_back({word(), place});

        const Setting* setting = find_setting(sys::lower(key));
        if (setting == nullptr && is_array) {
            layer_.unknown.push_back(sys::cat(place, ": ", unknown_key(key)));
        } else if (setting == nullptr) {
            Local& local = locals_[key];
            local = {(adds ? local.text : "") + values[0].text, place, local.used};
        } else if (setting->is_list() && !is_array) {
            sys::fail(place, ": ", key, " must be an array, like ", key, R"(+=("a" "b"))");
        } else if (!setting->is_list() && (is_array || adds)) {
            sys::fail(place, ": ", key, " must be a single value, like ", key, "=", setting->defaults);
        } else {
            if (setting->type == Type::words) // these are never expanded
                for (auto& value : values) value.text = unexpanded(value);
            layer_.assignments.push_back({setting, std::move(values), !adds && is_array, place});
        }
    }

    static std::string unexpanded(const Value& value) {
        if (sys::includes(value.text, "${"))
            sys::fail(value.origin, ": environment variables are expanded only in paths and SANDBOX_ENV");
        return sys::replace_all(value.text, "$$", "$");
    }

    // [[ "$_PROJECT_DIR" == PATTERN || ... ]] || return 0
    void guard() {
        constexpr std::string_view expected =
            R"(the only test is [[ "$_PROJECT_DIR" == PATTERN ]] || return 0)";
        if (layer_.match || !layer_.assignments.empty())
            refuse("a guard must come once, before every setting");
        Values patterns;
        for (bool more = true; more; more = accept_token("||")) {
            skip(" \t");
            if (word() != "${SANDBOX_PROJECT_DIR}" || !(accept_token("==") || accept_token("=")))
                refuse(expected);
            if (!at_any(" \t")) refuse(expected);
            skip(" \t");
            patterns.push_back({word(true), origin()});
        }
        if (!accept_token("]]") || !accept_token("||") || !accept_token("return")) refuse(expected);
        accept_token("0");
        layer_.match = std::move(patterns);
    }

    std::string text_, file_;
    size_t at_ = 0;
    int line_ = 1;
    std::string opened_; // where the latest quote began
    size_t expanded_ = 0;
    std::map<std::string, Local> locals_;
    Layer layer_;
};

} // namespace

Layer parse_shell(std::string_view text, const std::string& file) {
    return Parser(plain_text(text, file), file).parse();
}

} // namespace policy
