#include "sandbox/store/conversations.hpp"

#include "sys/directory.hpp"
#include "sys/json_text.hpp"
#include "sys/path.hpp"

#include <array>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/sendfile.h>
#include <unistd.h>

namespace sandbox {
namespace {

constexpr off_t max_file_size = off_t{1} << 30;
constexpr size_t max_depth = 6, marker_size = size_t{256} << 10, compared_size = 4096;

bool is_later(const timespec& one, const timespec& other) {
    return std::tie(one.tv_sec, one.tv_nsec) > std::tie(other.tv_sec, other.tv_nsec);
}

// For a name that the host has given to another project.
std::string suffix_for(const std::string& project) {
    return sys::cat("-", std::hash<std::string>()(project));
}

std::string read_at(const sys::Fd& file, off_t offset, size_t size) {
    std::string text(size, '\0');
    text.resize(static_cast<size_t>(std::max<ssize_t>(pread(file.get(), text.data(), size, offset), 0)));
    return text;
}

// Whether FILE has what the EARLIER one ends with, and at the same place.
bool continues(const sys::Fd& file, const sys::Fd& earlier) {
    const off_t size = sys::status_of(earlier.get()).st_size;
    const off_t start = std::max<off_t>(size - static_cast<off_t>(compared_size), 0);
    return read_at(file, start, compared_size).starts_with(read_at(earlier, start, compared_size));
}

// The project that a marker, or a conversation that is a file, names. Empty if it names none.
std::string project_in(const sys::Fd& file, const policy::Conversations& rule) {
    const std::string text = read_at(file, 0, marker_size);
    if (!rule.project_pointer.empty()) {
        const auto line = sys::parse_object(sys::before(text, '\n'));
        const sys::Json::json_pointer key(rule.project_pointer);
        return line && line->contains(key) && line->at(key).is_string() ? line->at(key).get<std::string>()
                                                                        : "";
    }
    const size_t start = text.find(rule.before_project);
    return start == std::string::npos ? ""
                                      : sys::before(text.substr(start + rule.before_project.size()), '\n');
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
        return rule_.marker.empty() && rule_.project_pointer.empty()
                   ? static_cast<bool>(open(path))
                   : names_project(read(sys::cat(path, "/", rule_.marker)));
    }

    // The name under which this side keeps the other's conversation.
    [[nodiscard]] std::string name_for(const std::string& path) const {
        return open(path) && !is_projects(path) ? path + suffix_for(project_) : path;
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

    // Copies the files of the OTHER side's conversation. Returns whether any was newer.
    bool take(const Side& other, const std::string& from, const std::string& to, const timespec& since) {
        const std::string marker = rule_.marker.empty() ? "" : "/" + rule_.marker;
        sys::Strings files = other.files_of(from);
        // The marker comes first, and the rest only with it, since a directory without one is not ours.
        std::ranges::partition(files, [&](const std::string& file) { return file == marker; });
        const auto is_new = [&](const std::string& file) {
            const sys::Fd source = other.read(from + file);
            const sys::Fd present = open(to + file);
            return source && is_later(sys::status_of(source.get()).st_mtim,
                                      present ? sys::status_of(present.get()).st_mtim : since);
        };
        const bool needs_marker = !marker.empty() && !open(to + marker) && std::ranges::any_of(files, is_new);
        std::erase_if(files,
                      [&](const auto& file) { return !is_new(file) && (!needs_marker || file != marker); });
        for (const auto& file : files)
            copy_file(other.read(from + file), to + file,
                      file == marker && !(marker + rule_.project_pointer).empty());
        return !files.empty();
    }

private:
    [[nodiscard]] bool names_project(const sys::Fd& file) const {
        const std::string named = project_in(file, rule_);
        return sys::within(named, project_) && !sys::contains(sys::components(named), "..");
    }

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

    // The copy keeps the time, by which the two sides are compared. That of a marker is checked again, since
    // a job may be changing the source.
    void copy_file(const sys::Fd& source, const std::string& to, bool is_marker) {
        const struct stat status = sys::status_of(source.get());
        if (status.st_size > max_file_size)
            sys::fail(to, " is larger than the limit of ", max_file_size, " bytes");
        if (!root_) root_ = sys::make_exact(directory_);
        const sys::Fd directory = sys::make_exact(root_.get(), sys::parent(to));
        const std::string fresh = ".agent-sandbox-" + sys::random_token();
        const sys::Fd copy = sys::checked_fd(
            openat(directory.get(), fresh.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
            "cannot write ", to);
        const std::string error = sys::error_of([&] {
            for (off_t done = 0; done < status.st_size;)
                if (sys::check(
                        sendfile(copy.get(), source.get(), &done, static_cast<size_t>(status.st_size - done)),
                        "cannot write ", to) == 0)
                    break;
            const std::array times{status.st_atim, status.st_mtim};
            sys::check(fsync(copy.get()) == 0 ? futimens(copy.get(), times.data()) : -1, "cannot write ", to);
            if (is_marker && !names_project(copy)) sys::fail(to, " now names another project");
            // A log that has been continued on both sides is kept in both versions.
            if (const sys::Fd present = read(to);
                present && to.ends_with(".jsonl") && !continues(copy, present))
                sys::move_aside(directory.get(), sys::leaf(to));
            sys::check(renameat(directory.get(), fresh.c_str(), directory.get(), sys::leaf(to).c_str()),
                       "cannot write ", to);
        });
        if (error.empty()) return;
        unlinkat(directory.get(), fresh.c_str(), 0);
        sys::fail(error);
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
        if (host.is_projects(there)) inside.take(host, there, here, {});
}

bool copy_conversations_out(const policy::SharedConversations& shared, const std::string& project,
                            const timespec& since) {
    const Side inside(shared.rule, project, shared.lasting + shared.below);
    const sys::Strings names = inside.find();
    if (names.empty()) return false;
    Side host(shared.rule, project, shared.host);
    bool has_copied = false;
    for (const auto& name : names)
        if (inside.is_projects(name)) has_copied |= host.take(inside, name, host.name_for(name), since);
    return has_copied;
}

} // namespace sandbox
