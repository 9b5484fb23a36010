// Runs the compiled filter as the kernel would. Releases of libseccomp have merged rules wrongly, and a test
// in a sandbox can try only a few calls.
#include "policy/model/syscalls.hpp"
#include "seccomp/filter.hpp"
#include "tests/unit/failure_of.hpp"

#include <bit>
#include <cstring>
#include <memory>

#include <linux/filter.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>

namespace {

using Arguments = std::array<std::uint64_t, 6>;
constexpr std::uint64_t high_bit = std::uint64_t{1} << 32;

bool is_taken(const sock_filter& jump, std::uint32_t value) {
    switch (BPF_OP(jump.code)) {
    case BPF_JEQ: return value == jump.k;
    case BPF_JGT: return value > jump.k;
    case BPF_JGE: return value >= jump.k;
    default: return (value & jump.k) != 0;
    }
}

std::uint32_t run(const std::string& program, std::uint32_t entry, int call, const Arguments& arguments) {
    seccomp_data data{call, entry == SCMP_ARCH_X32 ? SCMP_ARCH_X86_64 : entry, 0, {}};
    std::ranges::copy(arguments, std::begin(data.args));
    const auto words = std::bit_cast<std::array<std::uint32_t, sizeof data / 4>>(data);
    std::vector<sock_filter> code(program.size() / sizeof(sock_filter));
    std::memcpy(code.data(), program.data(), program.size());
    std::uint32_t value = 0;
    for (size_t at = 0;; ++at) {
        const sock_filter& step = code.at(at);
        if (step.code == (BPF_RET | BPF_K)) return step.k;
        if (step.code == (BPF_LD | BPF_W | BPF_ABS))
            value = words.at(step.k / 4);
        else if (step.code == (BPF_ALU | BPF_AND | BPF_K))
            value &= step.k;
        else if (step.code == (BPF_JMP | BPF_JA))
            at += step.k;
        else if (BPF_CLASS(step.code) == BPF_JMP)
            at += is_taken(step, value) ? step.jt : step.jf;
        else
            sys::fail("unknown instruction ", step.code);
    }
}

std::vector<std::uint32_t> entries() {
    if (seccomp_arch_native() == SCMP_ARCH_X86_64) return {SCMP_ARCH_X86_64, SCMP_ARCH_X86, SCMP_ARCH_X32};
    return {seccomp_arch_native()};
}

std::uint32_t verdict(const std::string& program, const char* name, const Arguments& arguments,
                      std::uint32_t entry = seccomp_arch_native()) {
    return run(program, entry, seccomp_syscall_resolve_name_arch(entry, name), arguments);
}

sys::Strings built_in() {
    sys::Strings denied;
    for (const auto& denial : policy::built_in_denials) sys::append(denied, sys::words(denial.syscalls));
    return denied;
}

} // namespace

TEST_CASE("the filter denies the listed calls and no others, on every entry point") {
    const sys::Strings denied = built_in();
    const std::string program = seccomp::compile_filter(denied);
    for (const std::uint32_t entry : entries()) {
        sys::Strings wrong;
        for (int number = 0; number < 560; ++number) {
            const int call = entry == SCMP_ARCH_X32 ? number | 0x40000000 : number;
            const std::unique_ptr<char, decltype(&free)> name(seccomp_syscall_resolve_num_arch(entry, call),
                                                              free);
            if (!name) continue;
            std::uint32_t expected =
                sys::contains(denied, name.get()) ? SCMP_ACT_ERRNO(EPERM) : SCMP_ACT_ALLOW;
            if (std::string_view(name.get()) == "clone3") expected = SCMP_ACT_ERRNO(ENOSYS);
            if (run(program, entry, call, {}) != expected) wrong.emplace_back(name.get());
        }
        CHECK(sys::join(wrong, " ") == "");
    }
}

TEST_CASE(
    "the filter judges each flag of unshare, and only the half of an ioctl's number that the kernel reads") {
    const std::string program =
        seccomp::compile_filter(built_in(), seccomp::Sockets::any, {.mount_namespaces = true});
    for (const std::uint32_t entry : entries()) {
        const auto unshare = [&](std::uint64_t flags) { return verdict(program, "unshare", {flags}, entry); };
        CHECK(unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_FS) == SCMP_ACT_ALLOW);
        for (const std::uint64_t flag : {CLONE_NEWNS, CLONE_NEWCGROUP})
            CHECK(unshare(CLONE_NEWUSER | flag) == SCMP_ACT_ERRNO(EPERM));
        for (const int bit : {0, 6, 12, 15, 19, 20, 24, 31})
            CHECK(unshare(CLONE_NEWUSER | std::uint64_t{1} << bit) == SCMP_ACT_ERRNO(EINVAL));
        CHECK(verdict(program, "ioctl", {0, TIOCSTI | high_bit}, entry) == SCMP_ACT_ERRNO(EPERM));
        CHECK(verdict(program, "ioctl", {0, TIOCGWINSZ}, entry) == SCMP_ACT_ALLOW);
    }
    CHECK(verdict(program, "unshare", {CLONE_NEWUSER | high_bit}) == SCMP_ACT_ERRNO(EINVAL));
}

TEST_CASE("under the BPF programs, the filter allows only the sockets that those see") {
    const std::string program = seccomp::compile_filter(built_in(), seccomp::Sockets::under_bpf);
    for (std::uint64_t family = AF_UNIX; family < 64; ++family) {
        const bool is_seen =
            family == AF_UNIX || family == AF_INET || family == AF_INET6 || family == AF_NETLINK;
        CAPTURE(family);
        CHECK((verdict(program, "socket", {family, SOCK_STREAM}) == SCMP_ACT_ALLOW) == is_seen);
        CHECK(verdict(program, "socket", {family | high_bit, SOCK_STREAM}) != SCMP_ACT_ALLOW);
        for (const std::uint64_t protocol : {std::uint64_t{262}, 262 | high_bit}) // MPTCP
            CHECK(verdict(program, "socket", {family, SOCK_STREAM, protocol}) != SCMP_ACT_ALLOW);
        CHECK((verdict(program, "socketpair", {family, SOCK_STREAM}) == SCMP_ACT_ALLOW) ==
              (family == AF_UNIX));
    }
}

TEST_CASE("with a broker, the filter stops each call that could reach the network") {
    const std::string program = seccomp::compile_filter(built_in(), seccomp::Sockets::brokered);
    for (const std::uint32_t entry : entries())
        for (const auto& [native, i386] : {std::pair{"socket", 359}, {"connect", 362}, {"listen", 363}}) {
            const int call = entry == SCMP_ARCH_X86 ? i386 : seccomp_syscall_resolve_name_arch(entry, native);
            CHECK(run(program, entry, call, {AF_INET}) == SCMP_ACT_NOTIFY);
        }
    CHECK(verdict(program, "socket", {AF_UNIX}) == SCMP_ACT_ALLOW);
    CHECK(verdict(program, "sendto", {0, 0, 0, MSG_FASTOPEN}) == SCMP_ACT_ERRNO(EOPNOTSUPP));
}
