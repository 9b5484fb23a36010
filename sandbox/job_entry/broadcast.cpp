#include "sandbox/job_entry/broadcast.hpp"

#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/spawn.hpp"

#include <array>
#include <filesystem>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace sandbox {
namespace {

constexpr const char* libraries_suffix = "_libs";

void copy(int source, const std::string& path, const policy::Broadcast& file) {
    const sys::Fd target =
        sys::open_file(path, O_WRONLY | O_CREAT | O_NONBLOCK | (file.replaces ? O_TRUNC : O_EXCL), 0700);
    if (S_ISFIFO(sys::status_of(target.get()).st_mode)) sys::fail(path, " is a pipe, not a file");
    std::string bytes(size_t{1} << 20, '\0');
    for (unsigned long left = file.size; left > 0;) {
        const auto size = static_cast<size_t>(sys::check(
            read(source, bytes.data(), std::min<size_t>(left, bytes.size())), "cannot read the file"));
        if (size == 0) sys::fail("the file has ended ", left, " bytes early");
        sys::write_all(target.get(), std::string_view(bytes).substr(0, size));
        left -= size;
    }
    sys::check(fchmod(target.get(), file.mode & ACCESSPERMS), "cannot set the mode of ", path);
    const std::array<timespec, 2> times{
        {{static_cast<time_t>(file.accessed), 0}, {static_cast<time_t>(file.modified), 0}}};
    if (file.modified != 0)
        sys::check(futimens(target.get(), times.data()), "cannot set the times of ", path);
}

// ldd prints lines like "libm.so.6 => /lib/libm.so.6 (0x7f00)".
void copy_libraries(const std::string& program, const policy::Broadcast& file,
                    const sys::Environment& environment) {
    const std::string directory = file.destination + libraries_suffix;
    sys::make_directories(directory, 0700);
    const std::string listing =
        sys::run_and_capture({"/usr/bin/ldd", {"ldd", program}, environment, {-1, sys::captured, -1}}).text;
    for (const auto& line : sys::lines(listing)) {
        const size_t start = line.find('/');
        if (start == std::string::npos) continue;
        const std::string library = line.substr(start, line.rfind(" (") - start);
        const std::string copy = sys::under(directory, sys::leaf(library));
        if (!sys::within_any(library, file.excluded) && !sys::is_same_file(library, copy))
            std::filesystem::copy_file(library, copy, std::filesystem::copy_options::overwrite_existing);
    }
}

} // namespace

void receive_file(const policy::Broadcast& file, const sys::Environment& environment) {
    copy(STDIN_FILENO, file.destination, file);
    if (file.with_libraries) copy_libraries(file.destination, file, environment);
}

// The copy is renamed into place, since a program that is being written cannot be run, and on a shared file
// system other nodes write it too.
std::string fetch_program(policy::Broadcast file, sys::Environment& environment) {
    const std::string step =
        sys::cat(sys::lookup(environment, "SLURM_JOB_ID"), ".", sys::lookup(environment, "SLURM_STEP_ID"),
                 "_", sys::lookup(environment, "SLURMD_NODENAME"));
    if (file.destination.ends_with('/')) file.destination += "slurm_bcast_" + step;
    // The first of the node's tasks to get the lock leaves the step's name in the file.
    const sys::Fd lock =
        sys::open_file(inside::find("/tmp") + "/.slurm_bcast", O_RDWR | O_CREAT | O_APPEND, 0600);
    flock(lock.get(), LOCK_EX);
    if (const std::string done = sys::cat(step, " ", file.destination);
        !sys::contains(sys::lines(sys::content_of(lock)), done)) {
        const std::string partial = sys::cat(file.destination, ".", sys::random_token());
        try {
            copy(sys::open_file(file.source, O_RDONLY).get(), partial, file);
            sys::check(rename(partial.c_str(), file.destination.c_str()), "cannot write ", file.destination);
        } catch (const sys::Error&) {
            unlink(partial.c_str());
            throw;
        }
        if (file.with_libraries) copy_libraries(file.source, file, environment);
        sys::write_all(lock.get(), done + "\n");
    }
    if (file.with_libraries) {
        std::string& path = environment["LD_LIBRARY_PATH"];
        path = sys::cat(file.destination, libraries_suffix, path.empty() ? "" : ":", path);
    }
    return file.destination;
}

} // namespace sandbox
