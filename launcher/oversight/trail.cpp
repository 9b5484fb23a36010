#include "launcher/oversight/trail.hpp"

#include "audit/audit.hpp"
#include "host/this_host.hpp"
#include "policy/config/config.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

namespace oversight {

Trail::Trail(std::string session)
    : directory_(audit::trail_directory(policy::state_directory_of(host::ThisHost()))),
      session_(std::move(session)) {}

std::vector<Record> Trail::read() {
    std::multimap<std::string, Record> records; // those of one time stay in the order in which they are read
    for (const auto& name : sys::list_directory(directory_)) {
        if (!sys::includes(name, session_) && !name.ends_with("_all_session.jsonl")) continue;
        const sys::Fd file(open(sys::under(directory_, name).c_str(), O_RDONLY | O_CLOEXEC));
        long& position = positions_[name];
        if (!file || lseek(file.get(), position, SEEK_SET) < 0) continue;
        std::string text = sys::read_all(file.get(), SIZE_MAX, name);
        text.resize(text.rfind('\n') + 1); // the rest is still being written
        position += static_cast<long>(text.size());
        for (auto& line : sys::lines(text)) {
            const auto json = nlohmann::json::parse(line, nullptr, false);
            const auto field = [&](const char* key) {
                return json.contains(key) && json[key].is_string() ? json[key].get<std::string>() : "";
            };
            // A full disk may have cut one short.
            if (field("event").empty() || (!session_.empty() && field("session") != session_)) continue;
            const int rank = int{field("event") != "session_start"} + int{field("event") == "session_end"};
            records.emplace(sys::cat(field("time"), rank),
                            Record{field("time"), field("event"), field("session"), field("project"),
                                   field("host"), field("subject"), field("text"), std::move(line)});
        }
    }
    std::vector<Record> ordered;
    ordered.reserve(records.size());
    for (auto& [key, record] : records) ordered.push_back(std::move(record));
    return ordered;
}

} // namespace oversight
