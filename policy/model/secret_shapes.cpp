#include "policy/model/secret_shapes.hpp"

#include "sys/error.hpp"

#include <array>

namespace policy {
namespace {

using namespace std::literals;

// Nothing shorter is taken for a token by its form alone.
constexpr size_t token_length = 16;
// In a start-up file, these come after a URL and are no part of it.
constexpr std::string_view shell_marks = ";)|}\\";

// clang-format off
constexpr std::array non_secret_suffixes = {
    "BACKEND"sv, "BUDGET"sv, "COUNT"sv, "DIR"sv, "ENABLED"sv, "ENDPOINT"sv, "FILE"sv, "FORMAT"sv, "HELPER"sv, "HOME"sv, "ID"sv,
    "LENGTH"sv, "LIMIT"sv, "METHOD"sv, "MODE"sv, "MS"sv, "NAME"sv, "PATH"sv, "PROVIDER"sv, "RATE"sv, "SIZE"sv, "SOCK"sv,
    "THROUGH"sv, "TIMEOUT"sv, "TTL"sv, "TYPE"sv, "USER"sv, "USERNAME"sv};
constexpr std::array other_keys = {"CACHE"sv, "FOREIGN"sv, "LEADER"sv, "PARTITION"sv, "PREFIX"sv, "PRIMARY"sv, "PUBLIC"sv, "SORT"sv};
// Counts, shell functions, git's config, and what Slurm and MPI libraries tell the tasks.
constexpr std::array harmless_prefixes = {
    "MAX_"sv, "MIN_"sv, "NUM_"sv, "BASH_FUNC_"sv, "GIT_CONFIG_KEY_"sv, "SLURM_"sv, "PMI_"sv, "PMIX_"sv, "OMPI_"sv, "I_MPI_"sv,
    "FI_"sv, "UCX_"sv, "NCCL_"sv, "PSM2_"sv};
constexpr std::array token_prefixes = {
    "ghp_"sv, "gho_"sv, "ghs_"sv, "ghu_"sv, "github_pat_"sv, "glpat-"sv, "hf_"sv, "sk-"sv, "xoxb-"sv, "xoxp-"sv, "pypi-"sv, "AKIA"sv};
constexpr std::array secret_parameters = {"KEY"sv, "APIKEY"sv, "PASSWORD"sv, "PWD"sv, "SECRET"sv, "SIG"sv, "SIGNATURE"sv, "TOKEN"sv};
// clang-format on

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string without_user(std::string_view scheme, std::string_view rest) {
    const size_t slash = std::min(rest.find_first_of("/?#"), rest.size());
    size_t at = rest.substr(0, slash).rfind('@');
    // A password may have a slash that nobody has escaped. A port has only digits.
    if (const size_t colon = rest.find(':'); at == std::string_view::npos && colon < slash &&
                                             !rest.starts_with('[') && colon + 1 < slash &&
                                             !sys::to_number(rest.substr(colon + 1, slash - colon - 1)))
        at = rest.find('@');
    if (at == std::string_view::npos) return std::string(rest);
    const std::string_view user = rest.substr(0, at);
    const bool is_token = sys::includes(scheme, "http") && user.size() >= token_length;
    return std::string(is_token || sys::includes(user, ':') ? rest.substr(at + 1) : rest);
}

std::string without_path_token(std::string rest) {
    for (const std::string_view hook : {"hooks.slack.com/"sv, "discord.com/api/webhooks/"sv})
        if (rest.starts_with(hook))
            return rest.erase(hook.size(), rest.find_first_of(shell_marks) - hook.size());
    constexpr std::string_view mark = "/t/";
    const size_t start = rest.find(mark);
    if (start == std::string::npos) return rest;
    const size_t end =
        std::min(rest.find_first_of(sys::cat("/", shell_marks), start + mark.size()), rest.size());
    const std::string token = rest.substr(start + mark.size(), end - start - mark.size());
    return token.size() < token_length || std::ranges::none_of(token, is_digit)
               ? rest
               : rest.erase(start, end - start);
}

std::string without_parameters(const std::string& rest) {
    const size_t query = rest.find('?');
    if (query == std::string::npos) return rest;
    sys::Strings parameters = sys::split(rest.substr(query + 1), '&');
    for (auto& parameter : parameters) {
        const size_t equals = parameter.find('=');
        const auto is_secret = [](const std::string& word) { return sys::contains(secret_parameters, word); };
        if (equals != std::string::npos &&
            std::ranges::any_of(secret_bearing_words(parameter.substr(0, equals)), is_secret) &&
            !parameter.substr(equals + 1).starts_with('$'))
            parameter.erase(equals + 1,
                            std::min(parameter.find_first_of(shell_marks, equals), parameter.size()) -
                                equals - 1);
    }
    return rest.substr(0, query + 1) + sys::join(parameters, "&");
}

} // namespace

sys::Strings secret_bearing_words(std::string_view name) {
    if (std::ranges::any_of(harmless_prefixes, [&](std::string_view it) { return name.starts_with(it); }))
        return {};
    std::string spaced;
    for (size_t i = 0; i < name.size(); ++i) {
        if (i > 0 && is_upper(name[i]) && is_lower(name[i - 1])) spaced += ' ';
        spaced += is_upper(name[i]) || is_lower(name[i]) ? name[i] : ' ';
    }
    sys::Strings words = sys::words(sys::upper(spaced));
    if (words.empty() || sys::contains(non_secret_suffixes, words.back())) return {};
    if (words.size() > 1 && words.back() == "KEY" && sys::contains(other_keys, words[words.size() - 2]))
        words.pop_back();
    return words;
}

bool is_switch(std::string_view value) {
    constexpr std::array switches = {""sv,    "0"sv,  "1"sv,  "true"sv, "false"sv,
                                     "yes"sv, "no"sv, "on"sv, "off"sv};
    return value.size() <= "false"sv.size() && sys::contains(switches, sys::lower(value));
}

size_t known_token_length(std::string_view text) {
    const auto* prefix =
        std::ranges::find_if(token_prefixes, [&](std::string_view it) { return text.starts_with(it); });
    if (prefix == token_prefixes.end()) return 0;
    const std::string_view token(text.begin(), std::ranges::find_if_not(text, [](char c) {
                                     return sys::is_name_character(c) || c == '-';
                                 }));
    const std::string_view body = token.substr(prefix->size());
    // A name like hf_transformers_offline_cache has only lower-case words.
    return body.size() >= token_length && std::ranges::any_of(body, is_upper) ? token.size() : 0;
}

std::string url_without_secrets(std::string_view url) {
    constexpr std::string_view mark = "://";
    const size_t start = url.find(mark) + mark.size();
    return std::string(url.substr(0, start)) +
           without_parameters(without_path_token(without_user(url.substr(0, start), url.substr(start))));
}

size_t url_length(std::string_view text) {
    const auto* end =
        std::ranges::find_if_not(text, [](char c) { return is_lower(c) || is_upper(c) || is_digit(c); });
    if (!std::string_view(end, text.end()).starts_with("://")) return 0;
    return std::min(text.find_first_of(" \t\r\n\"'`<>"), text.size());
}

size_t login_length(std::string_view text) {
    constexpr size_t longest = 200;
    const auto colon =
        static_cast<size_t>(std::ranges::find_if_not(text, sys::is_name_character) - text.begin());
    if (!text.substr(colon).starts_with(':')) return 0;
    const std::string_view word =
        text.substr(0, std::min(text.substr(0, longest).find_first_of(" \t\r\n\"'`/$=;()[]{}"), longest));
    const size_t at = word.rfind('@');
    if (at == std::string_view::npos || at <= colon + 1 || at + 1 == word.size()) return 0;
    // A package's version, an image's digest, git's formats and ssh's list of jump hosts look the same.
    const std::string_view password = word.substr(colon + 1);
    const std::string_view host = word.substr(at + 1);
    const bool is_host = (is_lower(host[0]) || is_upper(host[0]) || std::ranges::count(host, '.') == 3) &&
                         !host.starts_with("sha256");
    const bool is_port = is_digit(password[0]) && *std::ranges::find_if_not(password, is_digit) == ',';
    const bool is_scheme = sys::is_one_of(word.substr(0, colon), "mailto npm jsr format tformat");
    return is_host && !is_port && !is_scheme ? at + 1 : 0;
}

bool holds_secret(std::string_view value) {
    if (!value.empty() && known_token_length(value) == value.size()) return true;
    for (size_t mark = 0; (mark = value.find("://", mark)) != std::string_view::npos; ++mark) {
        size_t start = mark;
        while (start > 0 && (is_lower(value[start - 1]) || is_upper(value[start - 1]))) --start;
        const std::string_view url = value.substr(start, url_length(value.substr(start)));
        if (url_without_secrets(url) != url) return true;
    }
    return false;
}

} // namespace policy
