// The snapshotter, which the launcher runs as the user. It walks and writes what an agent has left, so it
// first confines itself to the project and the store. It runs no git, and reads none of git's settings.
#include "sandbox/confine/landlock.hpp"
#include "snapshot/commands.hpp"
#include "sys/directory.hpp"
#include "sys/privilege.hpp"
#include "sys/record.hpp"

#include <ctime>

#include <malloc.h>
#include <openssl/crypto.h>
#include <unistd.h>

namespace snapshot {
namespace {

void confine(const Request& request) {
    using enum policy::PathRule::Access;
    const policy::PathRule::Access access = request.verb == Request::Verb::undo ? write : read;
    std::vector<policy::PathRule> rules{{request.store, write}, {request.scope.project, access}};
    if (!request.scope.repository.empty()) rules.push_back({request.scope.repository, access});
    // For diff(1).
    if (request.patch) {
        for (const char* path : {"/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache"})
            rules.push_back({path, read});
        rules.push_back({"/dev/null", write});
    }
    tzset();
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
    sys::forbid_new_privileges();
    if (const unsigned long version = sandbox::landlock_version(); version > 0)
        sandbox::restrict_to(rules, version);
}

} // namespace
} // namespace snapshot

int main() {
    return sys::guarded([] {
        using snapshot::Request;
        // Growing the heap a page at a time, and giving pages back, would take a third of a snapshot's time.
        constexpr int heap_step = 16 << 20;
        for (const int option : {M_TOP_PAD, M_MMAP_THRESHOLD}) mallopt(option, heap_step);
        const auto request = sys::decode<Request>(sys::read_all(STDIN_FILENO, SIZE_MAX, "the request"));
        sys::make_exact(request.store);
        snapshot::confine(request);
        const snapshot::Tree tree(request.scope);
        snapshot::Store store(request.store);
        if (request.verb == Request::Verb::take) return take(request, tree, store);
        return request.verb == Request::Verb::undo ? undo(request, tree, store)
                                                   : print_changes(request, tree, store);
    });
}
