#include "gateway/credentials/injection.hpp"

#include "policy/model/credential.hpp"
#include "policy/model/network_rule.hpp"

#include <utility>

namespace gateway {
namespace {

constexpr std::string_view basic = "basic ";

// USER:PASSWORD; empty unless the field is for Basic authentication.
std::string basic_pair(const std::string& name, std::string_view value) {
    if (sys::lower(name) != "authorization" || sys::lower(value.substr(0, basic.size())) != basic) return {};
    try {
        return sys::from_base64(sys::trim(value.substr(basic.size(), value.find('=') - basic.size())));
    } catch (const sys::Error&) {
        return {};
    }
}

} // namespace

void check_limits(const Head& request, const sys::Strings& requests, const std::string& name) {
    if (requests.empty()) return;
    // Web frameworks take another method or path from these.
    const auto overrides = [](const auto& field) {
        const std::string key = sys::replace_all(sys::lower(field.first), "_", "-");
        return sys::includes(key, "-method") || key.ends_with("-url") || key.ends_with("-uri") ||
               key.starts_with("x-forwarded-");
    };
    const bool is_plain = std::ranges::none_of(request.fields, overrides) &&
                          !sys::includes(sys::lower(sys::percent_decoded(request.target)), "_method=");
    const std::string host = policy::plain_name(sys::host_and_port(request.get("host")).host);
    if (!is_plain || !policy::covers_request(requests, request.method, host, request.target))
        throw Forbidden(sys::cat(name, " is not for ", request.method, " ", sys::before(request.target, '?'),
                                 is_plain ? "" : " with another method or path in a header or the query",
                                 "; it is only for ", sys::join(requests, ", ")));
}

bool mentions(const Head& request, const std::string& placeholder, bool in_url) {
    return (in_url && sys::includes(request.target, placeholder)) ||
           std::ranges::any_of(request.fields, [&](const auto& field) {
               return sys::includes(field.second, placeholder) ||
                      sys::includes(basic_pair(field.first, field.second), placeholder);
           });
}

void inject(Head& request, const std::string& placeholder, const std::string& secret, bool in_url,
            Echoes& echoes) {
    echoes[secret] = placeholder;
    if (in_url && sys::includes(request.target, placeholder)) {
        // Bot tokens hold a colon, and their servers may not decode it.
        const std::string encoded = sys::replace_all(sys::percent_encoded(secret), "%3A", ":");
        request.target = sys::replace_all(request.target, placeholder, encoded);
        echoes[encoded] = echoes[sys::percent_encoded(secret)] = placeholder;
    }
    for (auto& [name, value] : request.fields) {
        if (const std::string pair = basic_pair(name, value); sys::includes(pair, placeholder)) {
            const std::string real = sys::to_padded_base64(sys::replace_all(pair, placeholder, secret));
            const std::string given = sys::to_padded_base64(pair); // it may hold another secret by now
            echoes[real] = echoes.contains(given) ? echoes[given] : given;
            value = "Basic " + real;
        } else if (sys::lower(name) != "host") {
            value = sys::replace_all(value, placeholder, secret);
        }
    }
}

bool inject_login(Head& request, const std::string& placeholder, const std::string& secret, bool in_url,
                  Echoes& echoes) {
    // A shorter key is a dummy for a local server, such as "none", and a word that answers hold by chance.
    constexpr size_t shortest = 12;
    bool is_found = false;
    for (auto& [name, value] : request.fields) {
        if (!value.ends_with(placeholder) ||
            !sys::is_one_of(sys::lower(name), "authorization x-api-key api-key x-goog-api-key"))
            continue;
        is_found = true;
        if (!secret.empty())
            value = sys::cat(sys::lower(value).starts_with("bearer ") ? "Bearer " : "", secret);
    }
    for (const char* start : {"?key=", "&key="}) {
        const size_t at =
            in_url ? (request.target + "&").find(sys::cat(start, placeholder, "&")) : std::string::npos;
        if (at == std::string::npos || at < request.target.find('?')) continue;
        is_found = true;
        if (!secret.empty())
            request.target.replace(request.target.find('=', at) + 1, placeholder.size(),
                                   sys::percent_encoded(secret));
    }
    if (is_found && secret.size() >= shortest)
        echoes[secret] = echoes[sys::percent_encoded(secret)] = placeholder;
    return is_found;
}

Scrubber::Scrubber(Echoes echoes, bool fixed) : echoes_(std::move(echoes)) {
    for (auto& [echo, replacement] : echoes_) {
        if (fixed) replacement.resize(echo.size(), '-');
        longest_ = std::max(longest_, echo.size());
        std::erase_if(breaks_, [&known = echo](char c) { return sys::contains(known, c); });
    }
}

// The client can see how much is held back. If that depended on a partial match, it could guess a secret byte
// by byte.
std::string Scrubber::feed(std::string_view piece, bool last) {
    const std::string text = std::exchange(held_, {}).append(piece);
    size_t safe = text.size();
    while (!last && safe > 0 && text.size() - safe + 1 < longest_ && !sys::contains(breaks_, text[safe - 1]))
        --safe;

    std::map<size_t, const Echoes::value_type*> found; // of two that start together, the longer comes later
    for (const auto& echo : echoes_)
        for (size_t at = text.find(echo.first); at < safe; at = text.find(echo.first, at + 1))
            found[at] = &echo;
    std::string result;
    size_t done = 0;
    for (const auto& [at, echo] : found) {
        if (at < done) continue;
        result.append(text, done, at - done).append(echo->second);
        done = at + echo->first.size();
    }
    safe = std::max(safe, done);
    held_ = text.substr(safe);
    return result.append(text, done, safe - done);
}

std::string FrameScrubber::feed(std::string_view bytes) {
    std::string result;
    while (!bytes.empty()) {
        const std::string_view piece = bytes.substr(0, std::max<std::uint64_t>(left_, 1));
        bytes.remove_prefix(piece.size());
        if (left_ > 0) {
            left_ -= piece.size();
            result += payload_.feed(piece, left_ == 0);
            continue;
        }
        result += piece;
        header_ += piece;
        // The second byte holds the length, or says that two or eight more do.
        const unsigned length = header_.size() < 2 ? 127 : header_[1] & 0x7f;
        const size_t size = length < 126 ? 2 : 4 + 6 * (length - 126);
        if (header_.size() < size) continue;
        left_ = length < 126 ? length : 0;
        for (const unsigned char byte : std::exchange(header_, {}).substr(2)) left_ = left_ << 8 | byte;
    }
    return result;
}

} // namespace gateway
