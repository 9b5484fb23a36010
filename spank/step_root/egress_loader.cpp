#include "spank/step_root/egress_loader.hpp"

#include "spank/egress_object.h"
#include "spank/egress_object_before_5_8.h"
#include "sys/error.hpp"

#include <memory>
#include <span>

#include <bpf/libbpf.h>
#include <sys/resource.h>

namespace spank {
namespace {

Egress load(std::span<const unsigned char> bytes) {
    const std::unique_ptr<bpf_object, decltype(&bpf_object__close)> object(
        bpf_object__open_mem(bytes.data(), bytes.size(), nullptr), bpf_object__close);
    if (!object || bpf_object__load(object.get()) != 0) return {};
    const auto map = [&](const char* name) {
        const int fd = bpf_object__find_map_fd_by_name(object.get(), name);
        return fd < 0 ? sys::Fd() : sys::duplicate(fd);
    };
    Egress egress{{}, {map("verdicts"), map("ports"), map("flows"), map("reports")}};
    for (bpf_program* it = nullptr; (it = bpf_object__next_program(object.get(), it)) != nullptr;)
        egress.programs.push_back(
            {sys::duplicate(bpf_program__fd(it)), bpf_program__expected_attach_type(it)});
    return egress;
}

} // namespace

Egress load_egress() {
    libbpf_set_strict_mode(LIBBPF_STRICT_CLEAN_PTRS);
    // Before Linux 5.11 a map counts as locked memory, at its greatest size.
    const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
    setrlimit(RLIMIT_MEMLOCK, &unlimited);
    Egress egress = load(egress_object);
    return egress.programs.empty() ? load(egress_object_before_5_8) : std::move(egress);
}

std::function<void()> report_reader(int ring, std::function<void(const egress_report&)> report) {
    using Report = decltype(report);
    const auto context = std::make_shared<Report>(std::move(report));
    const auto on_record = [](void* target, void* record, size_t /*size*/) {
        (*static_cast<Report*>(target))(*static_cast<const egress_report*>(record));
        return -1; // one at a time, or a flood would keep the caller here
    };
    const std::shared_ptr<ring_buffer> buffer(ring_buffer__new(ring, on_record, context.get(), nullptr),
                                              ring_buffer__free);
    if (!buffer) sys::fail_errno("cannot read the network's reports");
    return [context, buffer] { ring_buffer__consume(buffer.get()); };
}

} // namespace spank
