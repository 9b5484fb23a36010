#include "held/copies.hpp"

#include "policy/model/store.hpp"
#include "sys/clock.hpp"
#include "sys/directory.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace held {
namespace {

// A long path's name has several parts, and this is the first.
std::string name_of(const std::string& path) { return sys::before(sys::name_for(path), '/'); }

} // namespace

void Copies::list() {
    const sys::Strings names =
        directory_.empty() ? sys::Strings{} : sys::list_directory(directory_ + "/copies");
    names_ = {names.begin(), names.end()};
}

bool Copies::has(const std::string& path) const {
    return names_.contains(name_of(path)) && type_at(place_of(path)) != 0;
}

std::string Copies::place_of(const std::string& path) const {
    if (directory_.empty()) sys::fail("this host cannot write the project's store");
    return policy::copy_in(directory_, path);
}

const Files& Copies::read(const std::string& path) {
    return read_[path] = read_files(place_of(path), read_[path]).files;
}

// It gets its name only once it is whole, or what it lacks would count as removed.
void Copies::make(const std::string& path, bool is_directory, const Files& files) {
    const std::string place = place_of(path);
    const mode_t type = type_at(place);
    if (type != 0 && S_ISDIR(type) == is_directory) return;
    if (type != 0) (void)move_aside(path);
    const std::string fresh = sys::cat(place, ".", sys::random_token());
    const sys::Fd copies = sys::make_exact(sys::parent(place));
    try {
        if (is_directory)
            sys::make_exact(fresh);
        else
            write_anew(fresh, {S_IFREG | absent_mode, ""});
        for (const auto& [name, file] : files)
            if (name.empty() != is_directory) write_anew(fresh + name, file);
        sys::check(rename(fresh.c_str(), place.c_str()), "cannot make ", place);
    } catch (const sys::Error&) {
        sys::remove_tree(copies.get(), sys::leaf(fresh));
        throw;
    }
    names_.insert(name_of(path));
}

void Copies::write(const std::string& path, const std::string& name, const std::optional<File>& file) const {
    if (file)
        write_in_place(place_of(path) + name, *file);
    else
        remove_file(place_of(path) + name, name.empty());
}

void Copies::follow(const std::string& path, const std::string& name, sys::Fd file, std::string bytes) {
    constexpr size_t most_followed = 16;
    if (followed_.size() == most_followed) followed_.erase(followed_.begin());
    followed_.push_back({path, name, std::move(file), std::move(bytes)});
}

void Copies::catch_up() {
    std::erase_if(followed_, [&](Followed& it) {
        // The kernel gives this lease only if nobody has the file open for writing. On NFS it may never do
        // so.
        constexpr long longest_pause = 600;
        const bool is_closed =
            fcntl(it.file.get(), F_SETLEASE, F_RDLCK) == 0 ||
            sys::status_of(it.file.get()).st_ctime + longest_pause < static_cast<long>(sys::seconds_now());
        const std::string error = sys::error_of([&] {
            const struct stat status = sys::status_of(it.file.get());
            lseek(it.file.get(), 0, SEEK_SET);
            const File now{status.st_mode & (S_IFMT | ACCESSPERMS),
                           sys::read_all(it.file.get(), max_size, it.path)};
            if (const auto copy = find_file(read(it.path), it.name);
                now.bytes != it.bytes && copy && copy->bytes == it.bytes)
                write(it.path, it.name, now);
            it.bytes = now.bytes;
        });
        return is_closed || !error.empty();
    });
}

std::string Copies::disuse(const std::string& path) const {
    return sys::under(
        sys::parent(place_of(path)),
        sys::move_aside(sys::open_exact(sys::parent(place_of(path))).get(), sys::leaf(place_of(path))));
}

void Copies::remove(const std::string& path) const {
    sys::remove_tree(sys::open_exact(sys::parent(place_of(path))).get(), sys::leaf(place_of(path)));
}

std::string Copies::new_place(const std::string& path) const {
    const sys::Fd rejected = sys::make_exact(directory_ + "/rejected");
    for (const auto& name : sys::names_in(rejected.get()))
        if (sys::to_number(sys::before(name, '-')).value_or(0) + days_ * 24 * 3600 < sys::seconds_now())
            sys::remove_tree(rejected.get(), name);
    const std::string name = sys::cat(sys::seconds_now(), "-", sys::random_token(), "/", sys::name_for(path));
    sys::make_exact(rejected.get(), sys::parent("/" + name));
    return sys::cat(directory_, "/rejected/", name);
}

std::string Copies::keep_aside(const std::string& path, const File& file) const {
    std::string place = new_place(path);
    write_anew(place, file);
    return place;
}

std::string Copies::move_aside(const std::string& path) const {
    std::string place = new_place(path);
    if (S_ISDIR(type_at(place_of(path)))) open_directory(place_of(path));
    sys::check(rename(place_of(path).c_str(), place.c_str()), "cannot move the copy of ", path);
    return place;
}

} // namespace held
