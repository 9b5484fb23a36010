// Tests that recognize a secret by the words in its name, or by the form of its value.
#pragma once

#include "sys/text.hpp"

namespace policy {

// The words of a name, in upper case: api_key, apiKey and API-KEY2 all have API and KEY. There are none if
// the rest of the name says that it is only about a secret, as TOKEN_FILE and SORT_KEY do.
sys::Strings secret_bearing_words(std::string_view name);

// Such as 1 or false, which switch something and hold no secret.
bool is_switch(std::string_view value);

// The length of the token of a well-known service that TEXT starts with, or 0.
size_t known_token_length(std::string_view text);

// Without a password or token: before the host, as conda's /t/TOKEN, as a webhook's path, or as a parameter.
std::string url_without_secrets(std::string_view url);
// The length of the URL that TEXT starts with, or 0.
size_t url_length(std::string_view text);

// The length of the USER:PASSWORD@ that TEXT starts with, before a host, or 0.
size_t login_length(std::string_view text);

// Whether VALUE is a known token, or holds a URL with a secret.
bool holds_secret(std::string_view value);

} // namespace policy
