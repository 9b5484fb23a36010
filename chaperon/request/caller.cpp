#include "chaperon/request/caller.hpp"

#include "host/this_host.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace chaperon {
namespace {

// A program would see only the part before a NUL byte, whereas our checks see all of it.
void check_text(const std::string& text) {
    if (sys::includes(text, '\0')) sys::fail("the request holds a NUL byte");
}

} // namespace

Context context_for(policy::ChaperonConfig config) {
    Context context{std::move(config), {}, {}};
    const host::ThisHost host(context.site_variables);
    context.account = host.account;
    context.site = slurm::inspect_site(host, context.session.slurm_programs);
    context.project_hash =
        slurm::hash_project(context.session.project); // here, since OpenSSL is slow to start
    return context;
}

bool Context::is_self(const std::string& users) const {
    return !users.empty() && std::ranges::all_of(sys::split(users, ','), [&](const std::string& user) {
        return user == account.name || user == std::to_string(account.uid);
    });
}

Caller::Caller(const Context& shared, int socket) : context(shared), socket_(socket) {
    request = sys::receive<Request>(socket, "the stub", &stdio);
    if (stdio.size() != 3 || !request.directory.starts_with('/')) sys::fail("the request is malformed");
    check_text(request.directory);
    for (const auto& argument : request.arguments) check_text(argument);
    for (const auto& entry : sys::to_entries(request.environment)) check_text(entry);
    std::erase_if(request.soft_limits,
                  [](const auto& limit) { return limit.first < 0 || limit.first > RLIMIT_AS; });
}

std::string Caller::ask(const Instruction& question, std::vector<sys::Fd>* fds) const {
    instruct(question);
    auto answer = sys::receive<Answer>(socket_, "the stub", fds);
    const std::string name = question.text.empty() ? "stdin" : question.text;
    if (answer.error == EFBIG) sys::fail(name, " is larger than the limit of ", max_file_size, " bytes");
    errno = answer.error;
    if (answer.error != 0) sys::fail_errno("cannot open ", name);
    return std::move(answer.text);
}

std::string Caller::read(const std::string& path, bool trusted) const {
    if (!context.by_hand || path.empty()) return ask({Instruction::Kind::read, path});
    return sys::read_all(typed_files().open(sys::under(request.directory, path), O_RDONLY, 0, trusted).get(),
                         max_file_size, path);
}

std::string Caller::resolve(const std::string& path) const {
    std::string resolved = ask({Instruction::Kind::resolve, path});
    check_text(resolved);
    if (!resolved.starts_with('/')) sys::fail("the stub's answer is malformed");
    return resolved;
}

sys::Fd Caller::open(const std::string& path, int flags) const {
    if (context.by_hand)
        return typed_files().open(sys::under(request.directory, path), flags, 0666 & ~request.umask, true);
    std::vector<sys::Fd> fds;
    ask({Instruction::Kind::open, path, flags}, &fds);
    // A client reopens it through /proc, which must give no access that the descriptor lacks.
    if (fds.size() != 1 || (fcntl(fds[0].get(), F_GETFL) & (O_ACCMODE | O_PATH)) != (flags & O_ACCMODE))
        sys::fail("the stub's answer is malformed");
    return std::move(fds[0]);
}

void Caller::make_parents(const std::string& path) const {
    const std::string file = sys::under(request.directory, path);
    ask({Instruction::Kind::make_directories,
         sys::parent(context.by_hand ? typed_files().judge(file, true, true).path : file)});
}

void Caller::write_program(const std::string& path, const std::string& content) const {
    ask({Instruction::Kind::write_program, path, 0, {content}});
}

void Caller::instruct(const Instruction& instruction, const std::vector<int>& fds) const {
    sys::send(socket_, instruction, fds);
}

void Caller::print(std::string_view text) const { sys::write_all(stdio[STDOUT_FILENO].get(), text); }

void Caller::print_error(std::string_view text) const { sys::write_all(stdio[STDERR_FILENO].get(), text); }

std::string Caller::message(std::string_view kind, std::string_view text) const {
    return sys::printable(sys::cat(request.command, ": ", kind, ": agent-sandbox: ", text)) + "\n";
}

} // namespace chaperon
