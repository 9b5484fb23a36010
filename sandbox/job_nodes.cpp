#include "sandbox/job_nodes.hpp"

#include "sys/error.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

namespace sandbox {

sys::Strings JobNodes::ask(const sys::Strings& command) const {
    try {
        sys::Pipe output = sys::make_pipe();
        const pid_t child = sys::spawn(
            {sys::under(programs_, command[0]), command, variables_, {-1, output.write.get(), -1}});
        output.write.close();
        const std::string text = sys::read_all(output.read.get(), SIZE_MAX, command[0]);
        return sys::wait_for(child) == 0 ? sys::words(text) : sys::Strings{};
    } catch (const sys::Error&) {
        return {};
    }
}

void JobNodes::learn() {
    if (!names_.empty() || programs_.empty() || std::chrono::steady_clock::now() < next_try_) return;
    const sys::Strings lists = ask({"squeue", "--noheader", "--format=%N", "--jobs=" + job_});
    if (!lists.empty()) names_ = ask({"scontrol", "show", "hostnames", sys::join(lists, ",")});
    for (const auto& name : names_)
        for (const auto& address : sys::look_up(name)) addresses_.insert(address);
    next_try_ = std::chrono::steady_clock::now() + std::chrono::seconds(10);
}

sys::Strings JobNodes::names() {
    const std::scoped_lock lock(mutex_);
    learn();
    return names_;
}

bool JobNodes::has(const sys::IpAddress& address) {
    const std::scoped_lock lock(mutex_);
    learn();
    return addresses_.contains(address);
}

} // namespace sandbox
