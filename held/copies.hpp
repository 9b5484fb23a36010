// The sandboxes' versions of a project's protected paths. What is in a copy is the agent's.
#pragma once

#include "held/files.hpp"

#include <set>

namespace held {

class Copies {
public:
    // DIRECTORY is empty on a host that cannot write the store, where there are no copies. What is set aside
    // is kept for that many DAYS.
    Copies(std::string directory, unsigned long days) : directory_(std::move(directory)), days_(days) {}

    // Finds out which there are now.
    void list();
    [[nodiscard]] bool has(const std::string& path) const;
    // Throws if there can be none.
    [[nodiscard]] std::string place_of(const std::string& path) const;

    // Throws as read_files does.
    const Files& read(const std::string& path);
    // Does nothing if there is one of that type.
    void make(const std::string& path, bool is_directory, const Files& files);
    void write(const std::string& path, const std::string& name, const std::optional<File>& file) const;
    void remove(const std::string& path) const;

    // A program may still be writing the FILE that was removed from the project at PATH and NAME, when it had
    // those BYTES. catch_up puts what it writes later in the copy.
    void follow(const std::string& path, const std::string& name, sys::Fd file, std::string bytes);
    void catch_up();
    [[nodiscard]] bool is_following() const { return !followed_.empty(); }

    // Each returns where it has put that.
    [[nodiscard]] std::string keep_aside(const std::string& path, const File& file) const;
    [[nodiscard]] std::string move_aside(const std::string& path) const;
    // Only renames it, which needs no room.
    [[nodiscard]] std::string disuse(const std::string& path) const;

private:
    [[nodiscard]] std::string new_place(const std::string& path) const;

    std::string directory_;
    unsigned long days_;
    std::set<std::string> names_;
    std::map<std::string, Files> read_;

    struct Followed {
        std::string path, name;
        sys::Fd file;
        std::string bytes;
    };
    std::vector<Followed> followed_;
};

} // namespace held
