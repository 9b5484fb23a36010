#include "policy/config/channel.hpp"

#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

sys::Strings user_ids(const Section::Field& field) {
    if (field.kind != Section::Kind::list) sys::fail("allowed_users must be a list, like [123456789]");
    sys::Strings ids;
    for (const auto& text : field.texts) {
        const unsigned long id = sys::to_number(text).value_or(0);
        if (id == 0)
            sys::fail("allowed_users takes numeric ids, not \"", text,
                      "\", since a name can change its owner; ",
                      "with an empty list, `agent-sandbox channel` says how to learn yours");
        ids.push_back(sys::cat(id));
    }
    return ids;
}

std::string checked_url(std::string url) {
    while (url.ends_with('/')) url.pop_back();
    if ((!url.starts_with("https://") && !url.starts_with("http://")) || !sys::is_made_of(url, ":/.-[]~"))
        sys::fail("api_url must be like https://HOST[:PORT][/PATH]");
    return url;
}

void read_key(Channel& channel, const std::string& key, const Section::Field& field, const Context& context) {
    if (!sys::is_one_of(key, "kind allowed_users api_url from_file from_command"))
        sys::fail("it has no key \"", key, "\"",
                  find_setting(key) != nullptr ? "; settings stand above it" : "");
    if (key.starts_with("from_") && !channel.from.empty())
        sys::fail("it can have only one of from_file and from_command");
    if (key == "allowed_users") {
        channel.allowed_users = user_ids(field);
    } else if (key == "from_command" && field.kind != Section::Kind::flag) {
        channel.source = Credential::Source::command;
        channel.from = field.kind == Section::Kind::list ? sys::shell_words(field.texts) : field.texts[0];
    } else if (field.kind != Section::Kind::text) {
        sys::fail(key, " must be a string");
    } else if (key == "from_file") {
        channel.from = sys::tidy(expand(field.texts[0], context));
        if (!channel.from.starts_with('/')) sys::fail("from_file must be an absolute path, or start with ~");
    } else if (key == "api_url") {
        channel.api_url = checked_url(field.texts[0]);
    } else {
        channel.kind = sys::lower(field.texts[0]);
    }
}

} // namespace

Channel read_channel(const Section& section, const Context& context) {
    Channel channel;
    channel.kind = "telegram";
    channel.origin = section.origin;
    sys::with_context(section.origin + ": [channel]", [&] {
        for (const auto& [key, field] : section.fields) read_key(channel, key, field, context);
        if (channel.kind != "telegram") sys::fail(R"(kind must be "telegram", not ")", channel.kind, "\"");
        if (channel.from.empty()) sys::fail("it needs from_file or from_command, for the bot's token");
    });
    return channel;
}

} // namespace policy
