#include "channel/bridge/outbox.hpp"

#include "sys/error.hpp"

#include <utility>

namespace channel {
namespace {

constexpr size_t max_title_size = 160, short_backlog = 4;

std::string plain(std::string_view text) {
    sys::Strings lines =
        sys::split(sys::replace_all(sys::replace_all(text, "\r\n", "\n"), "\t", "    "), '\n');
    std::ranges::transform(lines, lines.begin(), sys::printable);
    return sys::join(lines, "\n");
}

// At most SIZE, and not within a character of UTF-8.
size_t character_end(std::string_view text, size_t size) {
    if (size >= text.size()) return text.size();
    for (int back = 0; back < 3 && (static_cast<unsigned char>(text[size]) & 0xc0) == 0x80; ++back) --size;
    return size;
}

// After a line if one ends in the page's second half, or else after a word.
size_t page_end(std::string_view text) {
    if (text.size() <= Outbox::page_size) return text.size();
    for (const char mark : {'\n', ' '})
        if (const size_t at = text.substr(0, Outbox::page_size).rfind(mark);
            at != std::string::npos && at > Outbox::page_size / 2)
            return at + 1;
    return character_end(text, Outbox::page_size);
}

// Moves what does not fit into the last note to new ones.
void paginate(std::list<Note>& notes, const std::string& whole) {
    for (std::string_view rest = whole;;) {
        Note& last = notes.back();
        last.quoted = rest.substr(0, page_end(rest));
        rest.remove_prefix(last.quoted.size());
        if (rest.empty()) return;
        notes.push_back({last.user, last.is_answer ? last.ours : "Continued:", "", "", last.is_answer,
                         std::exchange(last.is_open, false)});
    }
}

} // namespace

void Outbox::say(const std::string& user, const std::string& ours, std::string_view quoted,
                 const std::string& request) {
    close_answer();
    notes.push_back({user, ours, "", request});
    paginate(notes, plain(quoted));
}

void Outbox::add_to_answer(const std::string& user, std::string_view text) {
    if (notes.empty() || !notes.back().is_open) notes.push_back({user, "Agent:", "", "", true, true});
    ++notes.back().version;
    paginate(notes, notes.back().quoted + plain(text));
}

void Outbox::add_tool_call(const std::string& user, std::string_view title) {
    const bool is_within_line =
        !notes.empty() && notes.back().is_open && !notes.back().quoted.ends_with('\n');
    const std::string_view line =
        title.substr(0, character_end(title, std::min(title.find('\n'), max_title_size)));
    add_to_answer(
        user, sys::cat(is_within_line ? "\n" : "", "▸ ", line, line.size() < title.size() ? " …" : "", "\n"));
}

void Outbox::close_answer() {
    if (!notes.empty()) notes.back().is_open = false;
}

void Outbox::drop_backlog() {
    if (notes.size() <= short_backlog) return;
    close_answer();
    for (auto& note : notes)
        if (note.is_answer) note.shown_version = note.version;
}

void Outbox::withdraw(const std::string& request) {
    for (auto& note : notes)
        if (note.request == request) note.shown_version = note.version;
}

Note* Outbox::next() {
    const auto is_due = [](const Note& it) {
        return it.shown_version != it.version && (!it.is_answer || !sys::trim(it.quoted).empty());
    };
    notes.remove_if([&](const Note& it) { return !it.is_open && !is_due(it); });
    auto found =
        notes.size() > short_backlog ? std::ranges::find(notes, false, &Note::is_answer) : notes.end();
    if (found == notes.end()) found = std::ranges::find_if(notes, is_due);
    return found == notes.end() ? nullptr : &*found;
}

} // namespace channel
