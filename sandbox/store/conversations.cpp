#include "sandbox/store/conversations.hpp"

#include "sys/directory.hpp"
#include "sys/path.hpp"

#include <array>

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

namespace sandbox {
namespace {

constexpr off_t max_file_size = off_t{1} << 30;
constexpr size_t max_depth = 6, marker_size = 8192;

bool is_later(const timespec& one, const timespec& other) {
    return std::tie(one.tv_sec, one.tv_nsec) > std::tie(other.tv_sec, other.tv_nsec);
}

// For a name that the host has given to another project.
std::string suffix_for(const std::string& project) {
    return sys::cat("-", std::hash<std::string>()(project));
}

// The directory of conversations, on the host or inside. Paths are relative to it.
class Side {
public:
    Side(const policy::Conversations& rule, std::string project, std::string directory)
        : rule_(rule), project_(std::move(project)), directory_(std::move(directory)),
          root_(sys::try_open_exact(directory_)) {}

    // What the rule's pattern matches.
    [[nodiscard]] sys::Strings find() const {
        sys::Strings paths{""};
        for (const auto& part : sys::components(rule_.pattern)) {
            sys::Strings longer;
            for (const auto& path : paths)
                for (const auto& name : policy::is_pattern(part) ? list(path) : sys::Strings{part})
                    if (sys::glob_matches(part, name)) longer.push_back(sys::cat(path, "/", name));
            paths = std::move(longer);
        }
        std::erase_if(paths, [&](const std::string& path) { return !open(path); });
        return paths;
    }

    [[nodiscard]] bool is_projects(const std::string& path) const {
        if (rule_.marker.empty() && rule_.before_project.empty()) return static_cast<bool>(open(path));
        const sys::Fd marker = read(sys::cat(path, "/", rule_.marker));
        std::string text(marker_size, '\0');
        text.resize(
            static_cast<size_t>(std::max<ssize_t>(pread(marker.get(), text.data(), text.size(), 0), 0)));
        const size_t start = text.find(rule_.before_project);
        if (start == std::string::npos) return false;
        text.erase(0, start + rule_.before_project.size());
        const std::string named = text.substr(0, text.find_first_of("\"\n"));
        return sys::within(named, project_) && !sys::contains(sys::components(named), "..");
    }

    // The name under which this side keeps the other's conversation.
    [[nodiscard]] std::string name_for(const std::string& path) const {
        const bool is_taken = open(sys::cat(path, "/", rule_.marker)) && !is_projects(path);
        return is_taken ? path + suffix_for(project_) : path;
    }

    // What to put after PATH to name each of its files.
    [[nodiscard]] sys::Strings files_of(const std::string& path, const std::string& below = {}) const {
        if (read(path + below)) {
            const auto is_named = [&](const auto& pattern) {
                return sys::glob_matches("/" + pattern, below);
            };
            return rule_.files.empty() || std::ranges::any_of(rule_.files, is_named) ? sys::Strings{below}
                                                                                     : sys::Strings{};
        }
        sys::Strings files;
        if (sys::components(below).size() < max_depth)
            for (const auto& name : list(path + below))
                sys::append(files, files_of(path, sys::cat(below, "/", name)));
        return files;
    }

    // Copies the OTHER side's file, if ours is older. Where we have none, it must be later than SINCE.
    bool take(const Side& other, const std::string& from, const std::string& to, const timespec& since) {
        const sys::Fd source = other.read(from);
        if (!source) return false;
        const struct stat status = sys::status_of(source.get());
        const sys::Fd present = open(to);
        if (!is_later(status.st_mtim, present ? sys::status_of(present.get()).st_mtim : since)) return false;
        if (status.st_size > max_file_size)
            sys::fail(from, " is larger than the limit of ", max_file_size, " bytes");
        if (!root_) root_ = sys::make_exact(directory_);
        copy_file(source, status, sys::make_exact(root_.get(), sys::parent(to)), sys::leaf(to));
        return true;
    }

private:
    // These give nothing for what is missing or a link.
    [[nodiscard]] sys::Fd open(const std::string& path) const try {
        return root_ ? sys::open_exact(root_.get(), path) : sys::Fd();
    } catch (const sys::Error&) {
        return {};
    }

    [[nodiscard]] sys::Fd read(const std::string& path) const {
        const sys::Fd found = open(path);
        return found && S_ISREG(sys::status_of(found.get()).st_mode)
                   ? sys::open_file(sys::fd_path(found.get()), O_RDONLY)
                   : sys::Fd();
    }

    [[nodiscard]] sys::Strings list(const std::string& path) const {
        const sys::Fd found = open(path);
        return found ? sys::names_in(found.get()) : sys::Strings{};
    }

    // The copy keeps the time, by which the two sides are compared.
    static void copy_file(const sys::Fd& source, const struct stat& status, const sys::Fd& directory,
                          const std::string& name) {
        const std::string fresh = ".agent-sandbox-" + sys::random_token();
        const sys::Fd copy = sys::checked_fd(
            openat(directory.get(), fresh.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
            "cannot write ", name);
        const std::array times{status.st_atim, status.st_mtim};
        ssize_t sent = 1;
        for (off_t done = 0; sent > 0 && done < status.st_size;)
            sent = sendfile(copy.get(), source.get(), &done, static_cast<size_t>(status.st_size - done));
        if (sent >= 0 && fsync(copy.get()) == 0 && futimens(copy.get(), times.data()) == 0 &&
            renameat(directory.get(), fresh.c_str(), directory.get(), name.c_str()) == 0)
            return;
        const int code = errno;
        unlinkat(directory.get(), fresh.c_str(), 0);
        sys::fail("cannot write ", name, ": ", sys::describe_errno(code));
    }

    const policy::Conversations& rule_;
    std::string project_, directory_;
    sys::Fd root_;
};

} // namespace

void copy_conversations_in(const policy::SharedConversations& shared, const std::string& project) {
    const Side host(shared.rule, project, shared.host);
    Side inside(shared.rule, project, shared.lasting + shared.below);
    std::vector<std::pair<std::string, std::string>> names; // on the host, and inside
    if (shared.rule.is_launched)
        for (const auto& name : host.find())
            names.emplace_back(name, name.ends_with(suffix_for(project))
                                         ? name.substr(0, name.rfind(suffix_for(project)))
                                         : name);
    else
        for (const auto& name : inside.find()) names.emplace_back(host.name_for(name), name);
    for (const auto& [there, here] : names)
        if (host.is_projects(there))
            for (const auto& file : host.files_of(there)) inside.take(host, there + file, here + file, {});
}

bool copy_conversations_out(const policy::SharedConversations& shared, const std::string& project,
                            const timespec& since) {
    const Side inside(shared.rule, project, shared.lasting + shared.below);
    const sys::Strings names = inside.find();
    if (names.empty()) return false;
    Side host(shared.rule, project, shared.host);
    bool has_copied = false;
    for (const auto& name : names) {
        if (!inside.is_projects(name)) continue;
        const std::string there = host.name_for(name);
        for (const auto& file : inside.files_of(name))
            has_copied |= host.take(inside, name + file, there + file, since);
    }
    return has_copied;
}

} // namespace sandbox
