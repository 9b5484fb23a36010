#include "seccomp/filter.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"

#include <array>
#include <map>
#include <memory>

#include <linux/filter.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace seccomp {
namespace {

void check_library(int result, std::string_view what) {
    if (result < 0)
        sys::fail("cannot build the system call filter for ", what, ": ", sys::describe_errno(-result));
}

std::vector<std::uint32_t> other_entry_points() {
    if (seccomp_arch_native() == SCMP_ARCH_X86_64) return {SCMP_ARCH_X86, SCMP_ARCH_X32};
    if (seccomp_arch_native() == SCMP_ARCH_AARCH64) return {SCMP_ARCH_ARM};
    return {};
}

// Instructions that deny a call which the installed libseccomp may be too old to know. Calls this recent
// have one number on all our architectures, apart from the bit that marks x32.
std::string deny_recent(const std::string& name) {
    const std::map<std::string, std::uint32_t> numbers{
        {"mount_setattr", 442}, {"quotactl_fd", 443}, {"open_tree_attr", 467}};
    constexpr std::uint32_t x32_bit = 0x40000000;
    if (!numbers.contains(name))
        sys::fail("blocked_syscalls: \"", name, "\" is not a system call that libseccomp knows");
    const std::array<sock_filter, 4> code{{
        {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
        {BPF_ALU | BPF_AND | BPF_K, 0, 0, ~x32_bit},
        {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, numbers.at(name)},
        {BPF_RET | BPF_K, 0, 0, SCMP_ACT_ERRNO(EPERM)},
    }};
    return {reinterpret_cast<const char*>(code.data()), sizeof code};
}

// Before Linux 5.4, x86-64 and x32 shared one table: each could reach the other's ioctl, past the rules for
// it.
std::string deny_crossed_calls() {
    if (seccomp_arch_native() != SCMP_ARCH_X86_64) return {};
    constexpr std::uint32_t first_x32 = 512;
    constexpr std::uint32_t last_x32 = 547;
    constexpr std::uint32_t native_ioctl_as_x32 = 0x40000010;
    const std::array<sock_filter, 5> code{{
        {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
        {BPF_JMP | BPF_JEQ | BPF_K, 2, 0, native_ioctl_as_x32},
        {BPF_JMP | BPF_JGE | BPF_K, 0, 2, first_x32},
        {BPF_JMP | BPF_JGT | BPF_K, 1, 0, last_x32},
        {BPF_RET | BPF_K, 0, 0, SCMP_ACT_ERRNO(ENOSYS)},
    }};
    return {reinterpret_cast<const char*>(code.data()), sizeof code};
}

void stop_for_broker(scmp_filter_ctx filter) {
    const auto add = [&](std::uint32_t action, int call, std::optional<scmp_arg_cmp> condition = {}) {
        check_library(seccomp_rule_add_array(filter, action, call, condition ? 1 : 0,
                                             condition ? &*condition : nullptr),
                      "the network");
    };
    // It takes its arguments through a pointer, where no filter can see them.
    add(SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(socketcall));
    add(SCMP_ACT_NOTIFY, SCMP_SYS(socket), scmp_arg_cmp{0, SCMP_CMP_NE, AF_UNIX, 0});
    add(SCMP_ACT_NOTIFY, SCMP_SYS(connect));
    add(SCMP_ACT_NOTIFY, SCMP_SYS(listen));
    // If the broker's listener were ever closed, the sandbox could answer its own calls with one of its own.
    add(SCMP_ACT_ERRNO(EBUSY), SCMP_SYS(seccomp),
        scmp_arg_cmp{1, SCMP_CMP_MASKED_EQ, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                     SECCOMP_FILTER_FLAG_NEW_LISTENER});
    // A source route sends packets to another host first.
    for (const auto& [level, name] : {std::pair<scmp_datum_t, scmp_datum_t>{SOL_IP, IP_OPTIONS},
                                      {SOL_IPV6, IPV6_RTHDR},
                                      {SOL_IPV6, IPV6_2292PKTOPTIONS}}) {
        const std::array<scmp_arg_cmp, 2> option{
            {{1, SCMP_CMP_MASKED_EQ, UINT32_MAX, level}, {2, SCMP_CMP_MASKED_EQ, UINT32_MAX, name}}};
        check_library(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(setsockopt),
                                             option.size(), option.data()),
                      "the network");
    }
    // With this flag, sending connects.
    for (const auto& [call, flags] :
         {std::pair{SCMP_SYS(sendto), 3U}, {SCMP_SYS(sendmsg), 2U}, {SCMP_SYS(sendmmsg), 3U}})
        add(SCMP_ACT_ERRNO(EOPNOTSUPP), call,
            scmp_arg_cmp{flags, SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, MSG_FASTOPEN});
}

} // namespace

std::string compile_filter(const sys::Strings& denied, bool brokered) {
    const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                                   seccomp_release);
    if (!filter) throw std::bad_alloc();
    for (const auto architecture : other_entry_points())
        check_library(seccomp_arch_add(filter.get(), architecture), "32-bit programs");

    std::string program = deny_crossed_calls();
    for (const auto& name : denied) {
        if (const int number = seccomp_syscall_resolve_name(name.c_str()); number == __NR_SCMP_ERROR)
            program += deny_recent(name);
        else
            check_library(seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(EPERM), number, 0, nullptr),
                          name);
    }
    // The kernel reads only the low half of an ioctl's request.
    for (const scmp_datum_t request : {TIOCSTI, TIOCLINUX}) {
        const scmp_arg_cmp is_request{1, SCMP_CMP_MASKED_EQ, 0xffffffff, request};
        check_library(
            seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1, &is_request),
            "ioctl");
    }

    if (brokered) stop_for_broker(filter.get());

    const sys::Fd file = sys::memory_file("filter", "");
    check_library(seccomp_export_bpf(filter.get(), file.get()), "this kernel");
    sys::check(lseek(file.get(), 0, SEEK_SET), "cannot rewind the system call filter");
    return program + sys::read_all(file.get(), BPF_MAXINSNS * sizeof(sock_filter), "the system call filter");
}

} // namespace seccomp
