// The view of a private home that a relocated sandbox has as its $HOME. See
// policy/plan/fallback/relocation.hpp.
#pragma once

#include "policy/plan/plan.hpp"
#include "sys/fd.hpp"

namespace sandbox {

class HomeView {
public:
    // Makes it, empty, and the link to it in the sandbox's root.
    explicit HomeView(const policy::Plan& plan);
    HomeView(const HomeView&) = delete;
    HomeView& operator=(const HomeView&) = delete;
    // Removes it, unless it may hold something new.
    ~HomeView();

    // Call it once the plan's own files are there.
    void link_lasting_entries() { link_entries(view_, plan_.store.home); }
    // Moves what the sandbox has made into the private home. Nothing may run inside.
    void keep_new_entries();

private:
    void link_entries(const sys::Fd& directory, const std::string& path);
    void keep_entries(const sys::Fd& directory, const std::string& path);
    [[nodiscard]] bool is_login(const std::string& path) const;

    const policy::Plan& plan_;
    sys::Fd view_;
    bool is_kept_ = false;
    std::map<std::string, std::string>
        own_; // what we have made, by its path inside: a link's target, or nothing
};

} // namespace sandbox
