#include "launcher/oversight/commands.hpp"
#include "launcher/oversight/trail.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"

#include <thread>

#include <unistd.h>

namespace oversight {

int print_timeline(const Selection& selection) {
    Trail trail(selection.session);
    while (true) {
        std::string text;
        for (const auto& record : trail.read()) {
            const bool is_denial = record.event.ends_with("_denial") || record.event == "overflow";
            if ((selection.denied && !is_denial) ||
                (!selection.project.empty() && record.project != sys::printable(selection.project)))
                continue;
            const std::string place =
                record.event == "session_start" ? sys::cat(" (in ", record.project, ")") : "";
            text += selection.json
                        ? record.line
                        : sys::printable(sys::cat(sys::before(record.time, '.'), "Z  ", record.session, "  ",
                                                  sys::padded(record.host, 8), " ",
                                                  sys::padded(record.event, 16), record.text, place));
            text += "\n";
        }
        sys::write_all(STDOUT_FILENO, text);
        if (!selection.follow) return 0;
        std::this_thread::sleep_for(std::chrono::milliseconds(500));
    }
}

} // namespace oversight
