#include "held/state.hpp"

#include "sys/directory.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"

namespace held {
namespace {

constexpr std::string_view header = "agent-sandbox held changes 1\n";

} // namespace

State read_state(const std::string& directory) {
    const std::string path = directory + "/state";
    const sys::Fd found = sys::try_open_exact(path);
    return !found ? State{} : sys::with_context(path, [&] {
        const std::string text = sys::read_regular(found, SIZE_MAX, "it");
        if (!text.starts_with(header)) sys::fail("it is damaged, or comes from a newer agent-sandbox");
        return sys::decode<State>(std::string_view(text).substr(header.size()));
    });
}

void write_state(const std::string& directory, const State& state) {
    sys::replace_file(sys::make_exact(directory).get(), "state", sys::cat(header, sys::encode(state)));
}

} // namespace held
