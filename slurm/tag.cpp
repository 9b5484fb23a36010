#include "slurm/tag.hpp"

#include "sys/error.hpp"
#include "sys/text.hpp"

#include <array>

namespace slurm {
namespace {

constexpr auto fields = std::to_array<std::pair<char, std::string Tag::*>>({{'p', &Tag::project},
                                                                            {'s', &Tag::session},
                                                                            {'x', &Tag::command},
                                                                            {'o', &Tag::output},
                                                                            {'e', &Tag::error},
                                                                            {'i', &Tag::input},
                                                                            {'c', &Tag::comment},
                                                                            {'r', &Tag::reservation},
                                                                            {'d', &Tag::directory}});

// Escapes spaces and separators, so that a tag is one word in every output format.
std::string escape(std::string_view value) {
    std::string text;
    for (const char& c : value) {
        const bool plain = static_cast<unsigned char>(c) > ' ' && !sys::includes("%;|\"'\\\x7f", c);
        text += plain ? std::string(1, c) : "%" + sys::to_hex({&c, 1});
    }
    return text;
}

std::string text_of(const Tag& tag) {
    sys::Strings parts;
    for (const auto& [letter, field] : fields)
        if (!(tag.*field).empty()) parts.push_back(sys::cat(letter, "=", escape(tag.*field)));
    return sys::cat(tag_prefix, sys::join(parts, ";"));
}

} // namespace

std::string write_tag(Tag tag) {
    for (const auto field : {&Tag::input, &Tag::command, &Tag::error, &Tag::output, &Tag::directory})
        if (text_of(tag).size() > max_tag_size) (tag.*field).clear();
    std::string text = text_of(tag);
    if (text.size() > max_tag_size)
        sys::fail("the comment is too long: it shares Slurm's ", max_tag_size,
                  " bytes with the job's scope, and is ", text.size() - max_tag_size, " over");
    return text;
}

std::string Tag::real_directory(const std::string& shown) const {
    return shown == given_directory && !directory.empty() ? directory : shown;
}

std::optional<Tag> read_tag(std::string_view text) {
    if (!text.starts_with(tag_prefix)) return std::nullopt;
    Tag tag;
    for (const auto& part : sys::split(text.substr(tag_prefix.size()), ';'))
        for (const auto& [letter, field] : fields)
            if (part.starts_with(sys::cat(letter, "=")))
                tag.*field = sys::percent_decoded(std::string_view(part).substr(2));
    return tag;
}

std::string_view find_tag(std::string_view text) {
    text.remove_prefix(std::min(text.find(tag_prefix), text.size()));
    return text.substr(0, text.find_first_of(" \t\n|\"'"));
}

std::optional<Tag> tag_of_job(std::string_view comment, std::string_view cluster_constraint) {
    return read_tag(cluster_constraint.starts_with(tag_prefix) ? cluster_constraint : find_tag(comment));
}

} // namespace slurm
