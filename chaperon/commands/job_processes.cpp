#include "chaperon/commands/job_processes.hpp"

#include "chaperon/failure.hpp"
#include "chaperon/scope/scope.hpp"
#include "sys/file.hpp"
#include "sys/process_tree.hpp"

#include <fcntl.h>

namespace chaperon {
namespace {

// The caller's id for each process in its PID namespace, by the host's.
std::map<pid_t, std::string> visible_processes(const Caller& caller) {
    // The socket's peer would be the broker, where there is one.
    const sys::Fd own = caller.open("/proc/self/ns/pid", O_RDONLY);
    std::map<pid_t, std::string> ids;
    for (const auto& process : sys::list_directory("/proc")) {
        if (!sys::to_number(process) || !sys::is_same_file(own.get(), sys::cat("/proc/", process, "/ns/pid")))
            continue;
        sys::error_of([&] { // it may have ended
            for (const auto& line : sys::lines(sys::read_file(sys::cat("/proc/", process, "/status"))))
                if (line.starts_with("NSpid:")) ids[std::stoi(process)] = sys::words(line).back();
        });
    }
    return ids;
}

// A row has the process, its job, its step, and the two numbers of the task that it is.
using Rows = std::vector<sys::Strings>;

// Without the plugin, Slurm's task is the job entry, outside. The first process inside stands for it.
void take_task_numbers(Rows& rows, const std::map<pid_t, std::string>& visible) {
    for (const auto& task : Rows(rows)) {
        if (task[3] == "-" || visible.contains(std::stoi(task[0]))) continue;
        for (auto& row : rows)
            if (const pid_t process = std::stoi(row[0]); visible.contains(process) &&
                                                         !visible.contains(sys::parent_of(process)) &&
                                                         sys::descends_from(process, std::stoi(task[0])))
                std::tie(row[3], row[4]) = std::tie(task[3], task[4]);
    }
}

} // namespace

int show_job_of_process(const Query& query, Client& client, const sys::Strings& words) {
    if (words.size() != 1)
        throw SlurmError(
            sys::cat(words.empty() ? "missing argument" : "too many arguments", " for keyword:pidinfo\n"));
    for (const auto& [process, id] : visible_processes(query.caller))
        if (id == words[0]) {
            client.add({std::to_string(process)});
            return client.run();
        }
    throw SlurmError("Failed to locate job for requested pid\n");
}

int list_processes(const Query& query, Client& client, const sys::Strings& words) {
    const Caller& caller = query.caller;
    if (query.is_structured() || words.size() > 2 || (words.size() == 2 && !sys::is_made_of(words[1], "-")))
        sys::fail("listpids takes a job and a node, and has no JSON or YAML form here");
    Scope scope = Scope::of_queue(caller);
    if (!words.empty()) client.add({words[0] == "*" ? "*" : scope.select(words[0])});
    if (words.size() == 2) client.add({words[1]});
    Client::Output output = client.capture();
    Rows rows;
    size_t last_width = 0; // Slurm's releases differ in it
    for (const auto& line : sys::lines(std::exchange(output.out, ""))) {
        const sys::Strings cells = sys::words(line);
        if (line.starts_with("PID ")) output.out += line + "\n";
        if (cells.size() != 5 || !sys::to_number(cells[0]) || scope.find(job_of(cells[1])) == nullptr)
            continue;
        rows.push_back(cells);
        last_width = line.size() - line.rfind(cells[4]);
    }
    const auto visible = visible_processes(caller);
    take_task_numbers(rows, visible);
    for (const auto& row : rows)
        if (const auto id = visible.find(std::stoi(row[0])); id != visible.end())
            output.out += sys::cat(sys::padded(id->second, 9), sys::padded(row[1], 9), sys::padded(row[2], 9),
                                   sys::padded(row[3], 8), sys::padded(row[4], last_width), "\n");
    return scope.deliver(caller, output);
}

} // namespace chaperon
