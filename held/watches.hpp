// The inotify watches by which a guard sees at once what this host writes to a protected path.
#pragma once

#include "held/holding.hpp"

namespace held {

class Watches {
public:
    // Watches the way to each path that the holding has visited. Returns false if inotify has no room.
    bool renew(const Holding& holding, const std::string& project);
    // Negative until the first renewal.
    [[nodiscard]] int descriptor() const { return inotify_.get(); }
    // Takes the waiting events, and returns whether any is about such a path or git's index.
    bool take_events();

private:
    sys::Fd inotify_;
    std::map<int, std::string> directories_;
    std::set<std::string> items_, ways_;
};

} // namespace held
