// A plan is plain data: all that a backend needs to build one sandbox on one host.
#pragma once

#include "host/host.hpp"
#include "host/installation.hpp"
#include "policy/model/backends.hpp"
#include "policy/model/session.hpp"
#include "policy/network/network.hpp"

namespace policy {

struct Mount {
    enum class Kind : std::uint8_t {
        read_only, // the host's `source`, and all below it
        writable,
        device,
        scratch, // empty, writable and thrown away: in memory, or else the directory `source`, which lies in
                 // the keeper's own if it is relative
        lasting, // writable, and kept for the project in the directory `source` of its store
        sealed,  // read-only, and empty but for the mounts below it
        text,    // a read-only file whose content is `source`; a script is executable
        copy,    // a throwaway copy of the host's file `source`, made in a scratch directory
        copy_over,    // the same, mounted where no file can be made
        lasting_copy, // a copy of the host's file `source` in a lasting directory, which keeps both sides'
                      // changes
        link,         // to `source`
        proc,
        terminals, // a private devpts
        held,      // the copy `source` of a protected path, whose changes wait for the user
    };
    Kind kind = Kind::sealed;
    std::string path; // canonical
    std::string source;
    Reason reason;            // the rule behind it
    bool optional = false;    // skipped if it turns out to be missing
    bool filtered = false;    // a text or a copy that stands for the host's file, less its secrets
    std::string content = {}; // of a filtered copy
    unsigned memory_share =
        10; // of a scratch directory in memory: the percentage of the host's that it may take

    // A bind from an NFS submount may expire, and a sandbox that can mount can make the kernel drop it,
    // locked or not.
    // This one guards a path, so it gets a mount under it that cannot expire.
    bool lies_on_mask = false;

    // Whether what lies below it is the host's.
    [[nodiscard]] bool shows_host() const { return kind == Kind::read_only || kind == Kind::writable; }
    // Whether what is written there outlasts the sandbox.
    [[nodiscard]] bool keeps_writes() const { return kind == Kind::writable || kind == Kind::lasting; }
    // Whether it is a directory that can be written and is not the user's.
    [[nodiscard]] bool is_private() const { return kind == Kind::scratch || kind == Kind::lasting; }
    // Whether it shows the host, and under the same path as on the host.
    [[nodiscard]] bool is_host_path() const { return shows_host() && source == path; }
};

// The sandbox's filesystem.
struct Layout {
    std::vector<Mount> mounts; // parents first
    // Directories and links that the sandbox must not rename or remove. Each is on the way to a restricted
    // path, and the next launch would otherwise restrict the wrong file.
    sys::Strings pins;

    // The mount that PATH lies in; null if none.
    [[nodiscard]] const Mount* mount_of(const std::string& path) const;
};

// A path that no grant can open up.
struct Restriction {
    std::string path;
    bool hidden = false; // otherwise only unwritable
    Reason reason;
    bool admin = false;
};

// Something to make on the host before mounting.
struct Creation {
    std::string path;
    bool directory = true;
    bool required = false;    // a restriction needs it as a mount point
    bool placeholder = false; // it is there for no other purpose
};

// A private file of the sandbox's that the supervisor keeps in step with one on the host.
struct SyncedFile {
    std::string inside, host;
    bool back = true;  // otherwise changes are only copied in
    sys::Strings keys; // only these are copied out, at the end; with none, the whole file is, as it changes
    sys::Strings must_lack;
    // These are set if the sandbox's file lasts: its path on the host, and see original_in.
    std::string lasting = {}, original = {};
    std::vector<Login> logins = {}; // whose secrets the sandbox's file has placeholders for
};

// A directory of the sandbox's from and to which this project's conversations are copied.
struct SharedConversations {
    Conversations rule;
    std::string host;
    std::string lasting, below; // the sandbox's is at BELOW in that directory of the store
    bool in = true, out = true;
};

// What lasts of a project's sandboxes. See policy/model/store.hpp.
struct Store {
    std::string directory;
    sys::Strings parents;     // the directories of all the user's stores, which must be the user's alone
    std::string home;         // the path inside of the private home; empty if the sandbox has none
    sys::Strings directories; // to make in lasting ones, by their paths inside
    sys::Strings withdrawn;   // places of lasting copies whose originals are blocked or gone
    // From a link to its copy. A file that is saved over such a link replaces the copy.
    std::map<std::string, std::string> links_to_copies;
    std::string view; // see relocation.hpp
    std::vector<SharedConversations> conversations;
    // Agents' directories that hold a real login. They are kept apart from those with placeholders, since the
    // project may have sessions of both kinds at once.
    sys::Strings with_logins;

    // By which the store knows what the sandbox has at PATH.
    [[nodiscard]] std::string key_of(const std::string& path) const;
};

struct Variables {
    sys::Strings removed;
    sys::Environment set;
    std::string task_prolog = {}; // the site's, which changes them further

    [[nodiscard]] sys::Environment applied_to(sys::Environment environment) const;
};

// What the gateway needs to put secrets into requests.
struct Injection {
    sys::Strings bundles; // text mounts, to which the session's certificate authority is still to be added
    sys::Environment variables;
    sys::Environment source_environment; // for the programs that use the user's secrets outside
    std::vector<Login> logins;           // those that stay outside
    // The login files and $VARIABLES whose secrets the sandbox can read after all, each with the reason.
    std::map<std::string, std::string> readable;
    bool forwards_callbacks = false; // of a login in the user's browser
};

// What the git proxy needs to know; see git_proxy/protocol.hpp.
struct GitAccess {
    bool is_proxied = false;
    std::string config;     // the path of the repository's, which may be missing
    sys::Strings rewritten; // the starts of the URLs that the user's config rewrites
};

// For Landlock. It holds for all below the path too.
struct PathRule {
    enum class Access : std::uint8_t { none, list, read, write };
    std::string path;
    Access access = Access::none;
};

// 0 is no limit.
struct Limits {
    unsigned long memory = 0, millicores = 0, processes = 0;

    bool operator==(const Limits&) const = default;
};

// What keeps the sandbox from the unix sockets that servers outside have in read-only grants.
enum class SocketGuard : std::uint8_t {
    landlock,
    broker, // which also keeps it from the host's abstract sockets
    masks,  // over those that are there at the start
};

// What the command needs besides the policy's grants. These come from us or Slurm, never from an agent.
struct PlanInputs {
    std::string terminal;
    sys::Strings readable;
    sys::Strings writable;
    std::string step = {}; // as in JOB.STEP, for the directories that Slurm makes for it
    Captures captures = {};
    bool shared_scratch = false; // the job's steps share their temporary directories and scratch home
    bool is_step = true;
    BackendKind backend = BackendKind::native;
    std::string backend_warning = {}; // set if a stronger backend does not work here
    std::string root = {};
    unsigned long landlock_version = 0;
    bool one_task = true;
    std::vector<std::uint16_t> slurm_ports = {};
    bool may_join_namespaces =
        false; // under the plugin, no other plugin or fault of the kernel's leads out by setns
    bool is_under_plugin = false;
    BackendKind weakest_backend = BackendKind::landlock; // that "auto" may fall to
    std::string temporary_directory = {}; // on the host; without it or shared_scratch, /tmp is in memory
    bool has_user_namespace = false;
    sys::Environment site_variables = {}; // what the site's TaskProlog exports, if it has not run yet
    bool lacks_room = false; // a job would have its temporary directories on a disk, but that is full
};

struct Plan {
    PlanInputs inputs; // for planning a live grant
    BackendKind backend = BackendKind::native;
    std::string unenforced; // a warning, if the backend cannot enforce the whole policy
    // The next three are only for the other backends.
    std::string root; // a directory on the host for the sandbox's own files
    Layout relocated; // those files, if they cannot be mounted
    std::vector<PathRule> path_rules;

    unsigned long landlock_version = 0;
    SocketGuard socket_guard = SocketGuard::landlock;
    sys::Strings sockets; // that can be connected to although they are read-only, or directories of them

    Layout layout;
    std::vector<Restriction> restrictions;
    sys::Strings automounts; // the autofs mounts that the layout shows
    std::vector<Creation> creations;
    std::vector<SyncedFile> synced_files;
    Store store;
    std::string temporary_directory;             // on the host, for the scratch directories that are on disk
    std::map<std::string, bool> protected_paths; // whether a copy may stand in for each
    sys::Strings agent_state;                    // directories that an agent outside uses too
    Variables variables;
    sys::Strings denied_syscalls;
    Limits limits;     // of the session as a whole
    Limits own_limits; // for each process; ResourceLimits may lower them
    Network network;
    Injection injection;
    GitAccess git;
    std::string staging_directory;
    bool private_ipc = true;
    bool docker = false;
    bool allows_mounts = false; // in namespaces that the sandbox makes
    bool can_broker = false;
    bool brokers_mounts = false; // see sandbox/capture/foreign_namespaces.hpp
    bool brokers_ids = false; // other users and groups have no ids inside, so the broker sets groups and ACLs
    sys::Strings warnings;
};

// Throws if the session must not start on this host.
Plan make_plan(const Session& session, const host::Host& host, const host::Installation& installation,
               const PlanInputs& inputs = {});

} // namespace policy
