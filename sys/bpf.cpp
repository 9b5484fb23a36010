#include "sys/bpf.hpp"

#include "sys/error.hpp"

#include <cstring>

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sys {
namespace {

// The kernel wants zeros in all of the union that the command does not use.
long call(bpf_cmd command, const auto& fill) {
    bpf_attr attributes;
    std::memset(&attributes, 0, sizeof attributes);
    fill(attributes);
    return syscall(SYS_bpf, command, &attributes, sizeof attributes);
}

long on_map(bpf_cmd command, int map, const void* key, const void* value) {
    return call(command, [&](bpf_attr& it) {
        it.map_fd = static_cast<__u32>(map);
        it.key = reinterpret_cast<std::uintptr_t>(key);
        it.value = reinterpret_cast<std::uintptr_t>(value);
    });
}

long on_cgroup(bpf_cmd command, const CgroupProgram& program, int cgroup) {
    return call(command, [&](bpf_attr& it) {
        it.target_fd = static_cast<__u32>(cgroup);
        it.attach_bpf_fd = static_cast<__u32>(program.program.get());
        it.attach_type = program.hook;
        it.attach_flags = command == BPF_PROG_ATTACH ? BPF_F_ALLOW_MULTI : 0;
    });
}

} // namespace

void put_in_map(int map, const void* key, const void* value) {
    check(on_map(BPF_MAP_UPDATE_ELEM, map, key, value), "cannot write to a BPF map");
}

bool find_in_map(int map, const void* key, void* value) {
    return on_map(BPF_MAP_LOOKUP_ELEM, map, key, value) == 0;
}

bool erase_from_map(int map, const void* key) { return on_map(BPF_MAP_DELETE_ELEM, map, key, nullptr) == 0; }

void CgroupProgram::attach(int cgroup) const {
    check(on_cgroup(BPF_PROG_ATTACH, *this, cgroup), "cannot attach a BPF program");
}

void CgroupProgram::detach(int cgroup) const noexcept { on_cgroup(BPF_PROG_DETACH, *this, cgroup); }

} // namespace sys
