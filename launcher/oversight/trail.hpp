// The reader of the audit trail. audit/audit.hpp has the format.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace oversight {

struct Record {
    std::string time, event, session, project, host, subject, text;
    std::string line;
};

class Trail {
public:
    // With a SESSION, only its records.
    explicit Trail(std::string session);

    // Those that have been added since the last call, in the order of their times.
    std::vector<Record> read();

private:
    std::string directory_, session_;
    std::map<std::string, long> positions_;
};

} // namespace oversight
