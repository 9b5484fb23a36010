#include "seccomp/filter.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/kernel.hpp"

#include <array>
#include <bit>
#include <map>
#include <memory>

#include <fcntl.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace seccomp {
namespace {

constexpr const char* newer_mount_calls =
    "open_tree open_tree_attr move_mount fsopen fsconfig fsmount fspick mount_setattr";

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
std::string deny_recent(const std::string& name, std::uint32_t error = EPERM) {
    const std::map<std::string, std::uint32_t> numbers{
        {"mount_setattr", 442}, {"quotactl_fd", 443},       {"open_tree_attr", 467}, {"clone3", 435},
        {"openat2", 437},       {"pidfd_send_signal", 424}, {"fchmodat2", 452},      {"setxattrat", 463},
        {"removexattrat", 466}, {"file_setattr", 469}};
    constexpr std::uint32_t x32_bit = 0x40000000;
    if (!numbers.contains(name))
        sys::fail("blocked_syscalls: \"", name, "\" is not a system call that libseccomp knows");
    const std::array<sock_filter, 4> code{{
        {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
        {BPF_ALU | BPF_AND | BPF_K, 0, 0, ~x32_bit},
        {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, numbers.at(name)},
        {BPF_RET | BPF_K, 0, 0, SCMP_ACT_ERRNO(error)},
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

// Instructions that let a native program ask for its personality, or set one that only changes its own
// memory's layout or what uname says. libseccomp cannot put two conditions on one argument.
std::string allow_harmless_personality() {
    constexpr std::uint32_t harmless = std::uint32_t{PER_LINUX32} | UNAME26 | ADDR_NO_RANDOMIZE |
                                       ADDR_COMPAT_LAYOUT | ADDR_LIMIT_32BIT | ADDR_LIMIT_3GB;
    static_assert(std::endian::native == std::endian::little);
    const std::array<sock_filter, 8> code{{
        {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, arch)},
        {BPF_JMP | BPF_JEQ | BPF_K, 0, 6, seccomp_arch_native()},
        {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
        {BPF_JMP | BPF_JEQ | BPF_K, 0, 4, SYS_personality},
        {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, args)},
        {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, UINT32_MAX},
        {BPF_JMP | BPF_JSET | BPF_K, 1, 0, ~harmless},
        {BPF_RET | BPF_K, 0, 0, SCMP_ACT_ALLOW},
    }};
    return {reinterpret_cast<const char*>(code.data()), sizeof code};
}

void add(scmp_filter_ctx filter, std::uint32_t action, int call,
         const std::vector<scmp_arg_cmp>& conditions = {}) {
    check_library(seccomp_rule_add_array(filter, action, call, static_cast<unsigned>(conditions.size()),
                                         conditions.data()),
                  sys::cat("call ", call));
}

// The kernel reads only the low half of an int.
scmp_arg_cmp is(unsigned argument, scmp_datum_t value) {
    return {argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value};
}

void deny_unfiltered_socket_calls(scmp_filter_ctx filter) {
    // socketcall takes its arguments through a pointer, where no filter can see them.
    add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(socketcall));
    // A source route sends packets to another host first.
    for (const auto& [level, name] : {std::pair<scmp_datum_t, scmp_datum_t>{SOL_IP, IP_OPTIONS},
                                      {SOL_IPV6, IPV6_RTHDR},
                                      {SOL_IPV6, IPV6_2292PKTOPTIONS}})
        add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(setsockopt), {is(1, level), is(2, name)});
    add(filter, SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socketpair), {{0, SCMP_CMP_NE, AF_UNIX, 0}});
}

void allow_only_ip_sockets(scmp_filter_ctx filter) {
    const auto refuse = [&](std::uint32_t code, const std::vector<scmp_arg_cmp>& conditions) {
        add(filter, SCMP_ACT_ERRNO(code), SCMP_SYS(socket), conditions);
    };
    for (scmp_datum_t family = AF_INET + 1; family < AF_NETLINK; ++family)
        if (family != AF_INET6) refuse(EAFNOSUPPORT, {{0, SCMP_CMP_EQ, family, 0}});
    refuse(EAFNOSUPPORT, {{0, SCMP_CMP_GT, AF_NETLINK, 0}});
    // MPTCP and SMC, which open further paths by themselves. Netlink's protocols end below 32.
    refuse(EPROTONOSUPPORT, {{2, SCMP_CMP_GT, IPPROTO_ICMPV6, 0}});
}

void stop_for_broker(scmp_filter_ctx filter) {
    add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(socket), {{0, SCMP_CMP_NE, AF_UNIX, 0}});
    add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(listen));
    // With this flag, sending connects.
    for (const auto& [call, flags] :
         {std::pair{SCMP_SYS(sendto), 3U}, {SCMP_SYS(sendmsg), 2U}, {SCMP_SYS(sendmmsg), 3U}})
        add(filter, SCMP_ACT_ERRNO(EOPNOTSUPP), call,
            {{flags, SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, MSG_FASTOPEN}});
}

void stop_connections(scmp_filter_ctx filter) {
    add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(connect));
    // If the broker's listener were ever closed, the sandbox could answer its own calls with one of its own.
    add(filter, SCMP_ACT_ERRNO(EBUSY), SCMP_SYS(seccomp),
        {{1, SCMP_CMP_MASKED_EQ, sys::kernel::new_listener, sys::kernel::new_listener}});
}

// An ACL is a header of four bytes and entries of eight, so a buffer for one is never shorter than twelve.
void stop_calls_with_ids(scmp_filter_ctx filter, const sys::Strings& denied) {
    const auto stop = [&](const std::string& name, const scmp_arg_cmp& condition) {
        if (!sys::contains(denied, name))
            add(filter, SCMP_ACT_NOTIFY, seccomp_syscall_resolve_name(name.c_str()), {condition});
    };
    for (const auto& [name, group] :
         {std::pair{"chown", 2U}, {"lchown", 2U}, {"fchown", 2U}, {"fchownat", 3U}})
        stop(name, {group, SCMP_CMP_NE, getegid(), 0});
    for (const auto& name : sys::words("getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr"))
        stop(name, {3, SCMP_CMP_GE, 12, 0});
}

// Returns instructions to put before the filter. They make calls fail with ENOSYS, on which programs use
// older ones.
std::string add_guards(scmp_filter_ctx filter, const Guards& guards) {
    std::string missing;
    const auto each = [&](std::string_view names, std::uint32_t action,
                          const std::vector<scmp_arg_cmp>& conditions = {}) {
        for (const auto& name : sys::words(names))
            add(filter, action, seccomp_syscall_resolve_name(name.c_str()), conditions);
    };
    // A raw unix socket is a datagram socket.
    for (const scmp_datum_t type :
         guards.unix_datagrams ? std::vector{SOCK_DGRAM, SOCK_RAW} : std::vector<__socket_type>{})
        each("socket socketpair", SCMP_ACT_ERRNO(EACCES),
             {is(0, AF_UNIX), {1, SCMP_CMP_MASKED_EQ, 0xf, type}});
    if (guards.signals) {
        each("kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo", SCMP_ACT_NOTIFY);
        each("fcntl fcntl64", SCMP_ACT_NOTIFY, {is(1, F_SETOWN)});
        each("fcntl fcntl64", SCMP_ACT_ERRNO(EPERM), {is(1, F_SETOWN_EX)});
        // With this flag, a terminal signals its foreground group.
        each("fcntl fcntl64", SCMP_ACT_ERRNO(EPERM),
             {is(1, F_SETFL), {2, SCMP_CMP_MASKED_EQ, O_ASYNC, O_ASYNC}});
        each("ioctl", SCMP_ACT_ERRNO(EPERM), {is(1, FIOASYNC)});
        for (const scmp_datum_t request : {0x8901, 0x8902})
            each("ioctl", SCMP_ACT_ERRNO(EPERM), {is(1, request)}); // FIOSETOWN, SIOCSPGRP
        missing += "pidfd_send_signal ";
    }
    const auto deny_opening = [&](scmp_datum_t mask, scmp_datum_t flags) {
        each("open", SCMP_ACT_ERRNO(EACCES), {{1, SCMP_CMP_MASKED_EQ, mask, flags}});
        each("openat", SCMP_ACT_ERRNO(EACCES), {{2, SCMP_CMP_MASKED_EQ, mask, flags}});
    };
    if (guards.truncation) {
        each("truncate truncate64", SCMP_ACT_ERRNO(EPERM));
        deny_opening(O_TRUNC | O_ACCMODE, O_TRUNC | O_RDONLY);
    }
    if (guards.host) {
        each("chmod fchmod fchmodat chown lchown fchown fchownat chown32 lchown32 fchown32", SCMP_ACT_NOTIFY);
        each("ioctl", SCMP_ACT_NOTIFY, {is(1, TIOCGPTPEER)});
        each("setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr",
             SCMP_ACT_ERRNO(EOPNOTSUPP));
        each("prlimit64", SCMP_ACT_ERRNO(EPERM), {{0, SCMP_CMP_NE, 0, 0}, {2, SCMP_CMP_NE, 0, 0}});
        deny_opening(O_ACCMODE, O_ACCMODE); // this mode is for ioctls alone, and Landlock does not check it
        missing += "openat2 fchmodat2 setxattrat removexattrat file_setattr ";
    }
    if (guards.mounts) each("mount umount2", SCMP_ACT_NOTIFY);
    // In a cgroup namespace the sandbox could mount its cgroup, and raise its limits.
    for (const scmp_datum_t flag : {CLONE_NEWCGROUP, guards.mount_namespaces ? CLONE_NEWNS : 0})
        if (flag != 0) each("unshare clone", SCMP_ACT_ERRNO(EPERM), {{0, SCMP_CMP_MASKED_EQ, flag, flag}});
    // Since Linux 7.1 one more flag makes an empty mount namespace, where no mount point is protected. So
    // flags that we do not know are refused, and so is clone3, whose flags no filter sees.
    constexpr std::uint32_t known = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                                    CLONE_SYSVSEM | CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS |
                                    CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET |
                                    0x80; // CLONE_NEWTIME
    for (scmp_datum_t flag = 1; flag <= UINT32_MAX; flag <<= 1)
        if ((flag & known) == 0)
            each("unshare", SCMP_ACT_ERRNO(EINVAL), {{0, SCMP_CMP_MASKED_EQ, flag, flag}});
    each("unshare", SCMP_ACT_ERRNO(EINVAL), {{0, SCMP_CMP_GT, UINT32_MAX, 0}});
    missing += "clone3";
    std::string program;
    for (const auto& name : sys::words(missing)) program += deny_recent(name, ENOSYS);
    return program;
}

} // namespace

std::string compile_filter(const sys::Strings& denied, Sockets sockets, const Guards& guards) {
    const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                                   seccomp_release);
    if (!filter) throw std::bad_alloc();
    // A binary tree. As it loads a filter, the kernel runs that for each call, so this halves the time.
    check_library(seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2), "this kernel");
    if (guards.ids)
        stop_calls_with_ids(filter.get(), denied); // first, so that it leaves 32-bit programs alone
    for (const auto architecture : other_entry_points())
        check_library(seccomp_arch_add(filter.get(), architecture), "32-bit programs");

    std::string program = deny_crossed_calls();
    for (const auto& entry : denied) {
        if (entry == "personality/unsafe") program += allow_harmless_personality();
        const std::string name = entry == "personality/unsafe" ? "personality" : entry;
        // Where mount(2) is allowed, mount(8) and others go back to it only if the newer calls are missing.
        const std::uint32_t error =
            sys::is_one_of(name, newer_mount_calls) && !sys::contains(denied, "mount") ? ENOSYS : EPERM;
        if (name == "userfaultfd/kernel") // the flag is UFFD_USER_MODE_ONLY
            add(filter.get(), SCMP_ACT_ERRNO(EPERM), SCMP_SYS(userfaultfd), {{0, SCMP_CMP_MASKED_EQ, 1, 0}});
        else if (const int number = seccomp_syscall_resolve_name(name.c_str()); number == __NR_SCMP_ERROR)
            program += deny_recent(name, error);
        else
            check_library(seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(error), number, 0, nullptr),
                          name);
    }
    for (const scmp_datum_t request : {TIOCSTI, TIOCLINUX}) {
        const scmp_arg_cmp is_request = is(1, request);
        check_library(
            seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ioctl), 1, &is_request),
            "ioctl");
    }

    if (sockets != Sockets::any || guards.unix_connections || guards.vsock)
        deny_unfiltered_socket_calls(filter.get());
    if (guards.vsock) add(filter.get(), SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), {is(0, AF_VSOCK)});
    program += add_guards(filter.get(), guards);
    if (sockets == Sockets::brokered || guards.unix_connections) stop_connections(filter.get());
    if (sockets == Sockets::brokered) stop_for_broker(filter.get());
    if (sockets == Sockets::under_bpf) allow_only_ip_sockets(filter.get());

    const sys::Fd file = sys::memory_file("filter", "");
    check_library(seccomp_export_bpf(filter.get(), file.get()), "this kernel");
    sys::check(lseek(file.get(), 0, SEEK_SET), "cannot rewind the system call filter");
    return program + sys::read_all(file.get(), BPF_MAXINSNS * sizeof(sock_filter), "the system call filter");
}

} // namespace seccomp
