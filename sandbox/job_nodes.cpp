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

const sys::Strings& JobNodes::names() {
    std::call_once(named_, [&] {
        if (programs_.empty()) return;
        const sys::Strings lists = ask({"squeue", "--noheader", "--format=%N", "--jobs=" + job_});
        if (!lists.empty()) names_ = ask({"scontrol", "show", "hostnames", sys::join(lists, ",")});
    });
    return names_;
}

bool JobNodes::has(const sys::IpAddress& address) {
    std::call_once(found_, [&] {
        for (const auto& name : names())
            for (const auto& found : sys::look_up(name)) addresses_.insert(found);
    });
    return addresses_.contains(address);
}

} // namespace sandbox
