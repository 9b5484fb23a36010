// One look at all of a project's protected paths.
#pragma once

#include "held/holding.hpp"
#include "host/this_host.hpp"

namespace held {

class Reconciler {
public:
    // Unless it MAY_CHANGE things, it stops at the first that needs it. If another sandbox MAY_BE_RUNNING,
    // the files of a rebase are left alone.
    Reconciler(Holding& holding, bool may_change, bool may_be_running)
        : holding_(holding), items_(holding.state.items), may_change_(may_change),
          may_be_running_(may_be_running) {}

    // Also looks at the PASSING repositories, without remembering them. This and the others that return a
    // bool return false if they have stopped.
    bool run(const sys::Strings& passing);

private:
    bool list_held_links();
    bool visit_all(const sys::Strings& found);
    bool visit(const std::string& path);
    [[nodiscard]] bool is_done_with(const std::string& path) const;
    bool reconcile(const std::string& path);
    bool handle_unreadable(const std::string& path, const std::string& problem);
    [[nodiscard]] bool is_users(const std::string& path, const Reading& outside,
                                const sys::Strings& names) const;
    [[nodiscard]] std::string repository_of(const std::string& path) const;
    void note_urls(const std::string& path, const std::optional<File>& before, const File& allowed);
    void take_change(const std::string& path, const std::string& name, const std::optional<File>& outside,
                     bool is_trusted);
    void hold(const std::string& path, const std::string& name, const File& outside,
              const std::optional<File>& allowed);
    void update_copy(const std::string& path, const std::string& name, const std::optional<File>& outside,
                     bool is_held);
    void follow(const std::string& path);
    bool compare_copy(const std::string& path);

    Holding& holding_;
    std::map<std::string, Item>& items_;
    bool may_change_, may_be_running_;
    std::set<std::string> repositories_; // whose paths have been visited, or are pending
    host::ThisFilesystem files_;         // made anew when a link has been moved
    sys::Strings pending_;
};

} // namespace held
