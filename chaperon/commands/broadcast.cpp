#include "chaperon/commands/broadcast.hpp"

#include "chaperon/failure.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace chaperon {
namespace {

// srun looks for a bare name in the working directory, and then along PATH.
std::pair<std::string, sys::Fd> find_program(const Caller& caller, const std::string& name,
                                             const std::string& directory) {
    sys::Strings directories{directory};
    if (!sys::includes(name, '/')) sys::append(directories, sys::split(caller.variable("PATH"), ':'));
    for (const auto& place : directories) {
        const std::string path = sys::under(sys::under(directory, place), name);
        sys::Fd file;
        sys::error_of([&] { file = caller.open(path, O_RDONLY); });
        if (const mode_t mode = file ? sys::status_of(file.get()).st_mode : 0;
            S_ISREG(mode) && (mode & 0111) != 0)
            return {path, std::move(file)};
    }
    throw SlurmError(sys::cat("srun: fatal: Can not execute ", name, "\n"));
}

// The project is the one place that every node is certain to have.
std::string copy_to_project(const Caller& caller, const sys::Fd& source, unsigned long size) {
    std::string path = sys::cat(caller.context.session.project, "/.slurm_bcast_", sys::random_token());
    caller.instruct({Instruction::Kind::remove_at_exit, path});
    const sys::Fd target = caller.open(path, O_WRONLY | O_CREAT | O_EXCL);
    std::string bytes(size_t{1} << 20, '\0');
    for (unsigned long done = 0; done < size;) {
        const auto count = static_cast<size_t>(
            sys::check(pread(source.get(), bytes.data(), bytes.size(), static_cast<off_t>(done)),
                       "cannot read the program"));
        if (count == 0) break;
        sys::write_all(target.get(), std::string_view(bytes).substr(0, count));
        done += count;
    }
    return path;
}

} // namespace

policy::Broadcast describe_broadcast(const Caller& caller, const Options& options, const sys::Fd& source,
                                     std::string_view exclusions) {
    const slurm::Site& site = caller.context.site;
    const struct stat status = sys::status_of(source.get());
    policy::Broadcast file;
    file.size = static_cast<unsigned long>(status.st_size);
    file.mode = status.st_mode & ACCESSPERMS;
    file.accessed = static_cast<unsigned long>(status.st_atime);
    file.modified = static_cast<unsigned long>(status.st_mtime);
    file.with_libraries = options.has("send-libs")
                              ? !sys::is_one_of(sys::lower(options.value("send-libs").value_or("")), "n no")
                              : site.broadcasts_libraries;
    for (const auto& directory :
         sys::split(options.value(exclusions).value_or(site.broadcast_exclusions), ','))
        if (directory.starts_with('/')) file.excluded.push_back(sys::tidy(directory));
    return file;
}

policy::Broadcast broadcast_program(const Caller& caller, const Options& options, const std::string& program,
                                    const std::string& directory) {
    const auto [path, source] = find_program(caller, program, directory);
    policy::Broadcast file = describe_broadcast(caller, options, source, "bcast-exclude");
    file.source = caller.resolve(path);
    if (!sys::within(file.source, caller.context.session.project))
        file.source = copy_to_project(caller, source, file.size);
    const std::string& sites = caller.context.site.broadcast_directory;
    file.destination = options.value("bcast").value_or("");
    if (!file.destination.starts_with('/')) file.destination = (sites.empty() ? directory : sites) + "/";
    return file;
}

} // namespace chaperon
