#include "spank/submit/submitter.hpp"

#include "build_config.hpp"
#include "policy/wire/job.hpp"
#include "policy/wire/ticket.hpp"
#include "sys/account.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/spawn.hpp"

#include <array>
#include <climits>

#include <fcntl.h>
#include <unistd.h>

namespace spank {
namespace {

struct Start {
    bool option_given = false;
    off_t stdin_position = -1; // before sbatch has read a script from there
};
Start start; // NOLINT(*-avoid-non-const-global-variables): Slurm's callbacks carry no state

std::string own_program() { return sys::read_link("/proc/self/exe").value_or(""); }

// Empty for scrontab and the like. A site may have renamed the real program, to put a script in its place.
std::string command_name() {
    if (spank_context() == S_CTX_LOCAL) return "srun";
    for (const char* name : {"sbatch", "salloc"})
        if (sys::leaf(own_program()).starts_with(name)) return name;
    return {};
}

bool is_run_by_chaperon() { return getenv(policy::client_variable) != nullptr; }

// WORDS, and then the arguments that this process was started with.
sys::Strings submit_command(sys::Strings words) {
    words.insert(words.begin(), sys::cat(build::installed_programs, "/submit"));
    words.push_back(command_name());
    const sys::Strings typed = sys::split(sys::read_file("/proc/self/cmdline"), '\0');
    words.insert(words.end(), typed.begin() + 1, typed.end() - 1);
    return words;
}

// Whether the command line plainly names a script. If so, `submit reads-stdin` need not be started to find
// out.
bool names_script(const sys::Strings& command) {
    constexpr size_t first_argument = 3;
    for (size_t i = first_argument; i < command.size(); ++i)
        if (struct stat status{}; command[i].starts_with("--wrap") ||
                                  (!command[i].starts_with('-') &&
                                   (!command[i - 1].starts_with('-') || sys::includes(command[i - 1], '=')) &&
                                   stat(command[i].c_str(), &status) == 0 && S_ISREG(status.st_mode)))
            return true;
    return false;
}

bool is_consumed_by_reading(int fd) { return lseek(fd, 0, SEEK_CUR) < 0 && errno == ESPIPE; }

void make_rereadable(int fd) {
    const sys::Fd script = sys::memory_file("script", sys::read_all(fd, SIZE_MAX, "the script"));
    sys::check(dup2(script.get(), fd), "cannot keep the script");
}

// sbatch reads its script before it looks at the option. So one from a pipe is put in a file that can be read
// again, as is one from a terminal if the option is typed.
void keep_script() {
    if (command_name() != "sbatch") return;
    const sys::Strings question = submit_command({"reads-stdin"});
    for (const auto& word : question) {
        const bool is_descriptor = sys::parent(word) == "/dev/fd" || sys::parent(word) == "/proc/self/fd";
        const auto fd = word == "/dev/stdin" ? 0 : sys::to_number(is_descriptor ? sys::leaf(word) : "");
        if (fd && *fd < INT_MAX && (fcntl(static_cast<int>(*fd), F_GETFL) & O_ACCMODE) == O_RDONLY &&
            is_consumed_by_reading(static_cast<int>(*fd)))
            make_rereadable(static_cast<int>(*fd));
    }
    const bool is_typed =
        std::ranges::any_of(question, [](const auto& word) { return word.starts_with("--ag"); });
    if (is_consumed_by_reading(STDIN_FILENO) && (is_typed || isatty(STDIN_FILENO) == 0) &&
        !names_script(question) && sys::wait_for(sys::spawn({question[0], question, {}, {-1, -1, -1}})) == 0)
        make_rereadable(STDIN_FILENO);
}

// With the variables that this process was started with, since Slurm has changed them.
[[noreturn]] void exec_submit(const char* reason, const std::string& project) {
    if (command_name().empty()) sys::fail("only the jobs of sbatch, srun and salloc can be confined");
    const sys::Strings words = submit_command({reason, project, sys::parent(own_program())});
    errno = sys::execute(words, sys::parse_environment(sys::read_file("/proc/self/environ")));
    sys::fail_errno("cannot run ", words[0]);
}

int take_option(int /*value*/, const char* argument, int remote) {
    start.option_given = true;
    if (remote != 0 || is_run_by_chaperon()) return 0;
    sys::guarded([&]() -> int {
        if (start.stdin_position >= 0) lseek(STDIN_FILENO, start.stdin_position, SEEK_SET);
        // Without an argument, the option is inherited as this text.
        exec_submit("option", argument == nullptr || argument == std::string_view("(null)") ? "" : argument);
    });
    return -1;
}

// The command's own variable comes first. An empty project is the current directory.
std::optional<std::string> project_in_variables() {
    const char* value = getenv(policy::option_variable(command_name()).c_str());
    if (value == nullptr) value = getenv(policy::option_variable("slurm").c_str());
    if (value == nullptr || value == std::string_view("0")) return std::nullopt;
    return value == std::string_view("1") ? "" : value;
}

std::vector<gid_t> own_groups() {
    std::vector<gid_t> ids;
    for (const auto& group : sys::current_groups()) ids.push_back(group.id);
    return ids;
}

} // namespace

void begin_submission(const Site& site) {
    const bool has_ticket = getenv(policy::ticket_variable) != nullptr;
    const bool forced = site.forces(getuid(), site.groups.empty() ? std::vector<gid_t>{} : own_groups());
    const auto project = project_in_variables();
    // This srun was started by a PMI-2 spawn, and has its options and environment from a task.
    if (getenv("SLURM_PMI2_SPAWNER_JOBID") != nullptr &&
        (project || has_ticket || forced || site.asks_controller()))
        sys::fail("a job that may be confined cannot spawn tasks through PMI-2; use --mpi=pmix");
    if (is_run_by_chaperon()) return;
    if (project) exec_submit("variable", *project);
    // salloc runs nothing on a node. What the other programs submit is forced there.
    if (forced && !has_ticket && !command_name().empty() && command_name() != "salloc")
        exec_submit("site", "");
    keep_script();
    start.stdin_position = lseek(STDIN_FILENO, 0, SEEK_CUR);
}

int register_option(spank_t handle) noexcept {
    // spank_option has no const members.
    static std::array<char, 16> name{"agent-sandbox"};
    static std::array<char, 16> argument{"[PROJECT_DIR]"};
    static std::array<char, 128> usage{};
    // `agent-sandbox doctor` looks for the release here.
    (void)std::snprintf(usage.data(), usage.size(),
                        "Confine the job to PROJECT_DIR, or the current directory (agent-sandbox %s).",
                        build::version);
    spank_option option{name.data(), argument.data(), usage.data(), 2, 0, take_option};
    return spank_option_register(handle, &option) == ESPANK_SUCCESS ? 0 : -1;
}

bool option_given() { return start.option_given; }

} // namespace spank
