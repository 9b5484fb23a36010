#include "sandbox/backends/fallback/home_view.hpp"

#include "sys/directory.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sandbox {
namespace {

// Empty if it is no link.
std::string target_of(const sys::Fd& directory, const std::string& name) {
    return sys::read_link(sys::under(sys::fd_path(directory.get()), name)).value_or("");
}

} // namespace

HomeView::HomeView(const policy::Plan& plan) : plan_(plan), view_(sys::make_exact(plan.store.view)) {
    sys::make_directories(sys::parent(plan.root + plan.store.home), 0700);
    sys::check(symlink(plan.store.view.c_str(), (plan.root + plan.store.home).c_str()), "cannot make a link");
}

bool HomeView::is_login(const std::string& path) const {
    return std::ranges::any_of(plan_.synced_files,
                               [&](const auto& file) { return file.keys.empty() && file.inside == path; });
}

void HomeView::link_entries(const sys::Fd& directory, const std::string& path) {
    const policy::Mount* mount = plan_.layout.mount_of(path);
    if (mount->kind == policy::Mount::Kind::lasting) {
        const std::string lasting = mount->source + path.substr(mount->path.size());
        if (const sys::Fd entries = sys::try_open_exact(lasting))
            for (const auto& name : sys::names_in(entries.get()))
                if (!is_login(sys::under(path, name)) &&
                    symlinkat(sys::under(lasting, name).c_str(), directory.get(), name.c_str()) < 0 &&
                    errno != EEXIST)
                    sys::fail_errno("cannot make a link to ", name);
    }
    for (const auto& name : sys::names_in(directory.get())) {
        const std::string target = own_[sys::under(path, name)] = target_of(directory, name);
        if (target.empty()) link_entries(sys::open_exact(directory.get(), name), sys::under(path, name));
    }
}

void HomeView::keep_entries(const sys::Fd& directory, const std::string& path) {
    const policy::Mount* mount = plan_.layout.mount_of(path);
    if (mount->kind != policy::Mount::Kind::lasting) return;
    chmod(sys::fd_path(directory.get()).c_str(), 0700);
    for (const auto& name : sys::names_in(directory.get())) {
        const std::string entry = sys::under(path, name);
        const std::string target = target_of(directory, name);
        const auto status = sys::status_in(directory.get(), name);
        if (status && own_.contains(entry) && own_[entry] == target &&
            (!target.empty() || S_ISDIR(status->st_mode))) {
            if (target.empty()) keep_entries(sys::open_exact(directory.get(), name), entry);
        } else if (!is_login(entry)) {
            const sys::Fd lasting =
                sys::make_exact(sys::open_exact(mount->source).get(), path.substr(mount->path.size()));
            if (renameat(directory.get(), name.c_str(), lasting.get(), name.c_str()) == 0) continue;
            sys::move_aside(lasting.get(), name);
            sys::check(renameat(directory.get(), name.c_str(), lasting.get(), name.c_str()), "cannot keep ",
                       entry);
        }
    }
}

void HomeView::keep_new_entries() {
    sys::with_context("some new files stay in " + plan_.store.view,
                      [&] { keep_entries(view_, plan_.store.home); });
    is_kept_ = true;
}

HomeView::~HomeView() {
    if (is_kept_ || own_.empty())
        sys::remove_tree(sys::try_open_exact(sys::parent(plan_.store.view)).get(),
                         sys::leaf(plan_.store.view));
}

} // namespace sandbox
