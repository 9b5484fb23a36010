#include "seccomp/filter.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

TEST_CASE("by default only the project is writable, and the home directory is hidden") {
    const policy::Plan plan = FakeHost().plan();
    CHECK(can_change(plan, "/home/alice/project/file"));
    CHECK(can_see(plan, "/usr/bin/ls"));
    CHECK_FALSE(can_change(plan, "/usr/bin/ls"));
    for (const char* path :
         {"/home/alice/.ssh/id", "/home/alice/notes", "/data", "/tmp", "/run/munge", "/dev/shm"})
        CHECK_FALSE(can_see(plan, path));
    CHECK(plan.warnings.empty());
}

TEST_CASE("no grant opens the credential directories") {
    FakeHost host;
    host.add_file("/home/alice/.ssh/id", "");
    host.add_link("/data/keys", "/home/alice/.ssh");
    host.add_file(
        FakeHost::user_file,
        "home_access = 'write'\nhome_readonly = ['.ssh/id']\nreadonly_mounts = ['/data/keys', '/home']");
    CHECK_FALSE(can_see(host.plan(), "/home/alice/.ssh/id"));
    CHECK(can_change(host.plan(), "/home/alice/notes"));
}

TEST_CASE("a loop of links is a missing path") {
    FakeHost host;
    host.add_link("/data/a", "b");
    host.add_link("/data/b", "a");
    CHECK_FALSE(host.resolve("/data/a/c").exists());
}

TEST_CASE("GPUs and fabrics are there by default, and disks never") {
    FakeHost host;
    for (const char* path :
         {"/dev/nvidia0", "/dev/nvidia-caps/nvidia-cap1", "/dev/infiniband/uverbs0", "/dev/sda"})
        host.add_device(path);
    host.add_link("/dev/disk/root", "../sda");
    host.add_file(FakeHost::user_file, "devices = ['/dev/disk/*', '/dev/sda']");
    const policy::Plan plan = host.plan();
    for (const char* path : {"/dev/nvidia0", "/dev/nvidia-caps/nvidia-cap1", "/dev/infiniband/uverbs0"})
        CHECK(can_see(plan, path));
    CHECK_FALSE(can_see(plan, "/dev/sda"));
}

TEST_CASE("bind_dev_pts acts only on old kernels, and yields to the blacklist") {
    FakeHost host;
    host.add_file(FakeHost::user_file,
                  "bind_dev_pts = true\nreplace = ['devices_blacklist']\ndevices_blacklist = []");
    CHECK_FALSE(can_see(host.plan(), "/dev/pts"));
    host.kernel_release = "4.18.0-553.el8";
    CHECK(can_see(host.plan(), "/dev/pts"));
    host.add_file(FakeHost::user_file, "bind_dev_pts = true");
    CHECK_FALSE(can_see(host.plan(), "/dev/pts"));
}

TEST_CASE("Slurm's sockets and keys are hidden wherever slurm.conf puts them") {
    FakeHost host;
    host.add_file("/etc/slurm/slurm.conf", "Include more.conf\n");
    host.add_file("/etc/slurm/more.conf", "AuthInfo=cred_expire=5,socket=/opt/munge/socket # why\n");
    host.add_file("/opt/munge/socket", "");
    CHECK(can_see(host.plan(), "/opt/munge"));
    CHECK_FALSE(can_see(host.plan(), "/opt/munge/socket"));
    CHECK_FALSE(can_see(host.plan(), "/etc/slurm/slurm.conf"));
}

TEST_CASE("they are hidden below the prefix of Slurm's commands, and where munge and sackd have them") {
    FakeHost host;
    host.add_slurm("/opt/slurm/bin");
    host.add_file("/opt/slurm/etc/slurm.conf",
                  "AuthAltParameters=jwt_key=/opt/keys/jwt\nInclude nodes.conf\n");
    host.munge_socket = "/opt/munge/run/munge.socket.2";
    host.environment["SLURM_SACK_SOCKET"] = "/usr/local/sack/sack.socket";
    host.environment["PATH"] = "/opt/slurm/bin";
    host.environment["SLURM_JWT"] = "made-up";
    const sys::Strings files{"/opt/slurm/etc/slurm.key", "/opt/slurm/etc/nodes.conf", "/opt/keys/jwt",
                             "/opt/munge/run/munged.pid"};
    for (const auto& path : files) host.add_file(path, "");
    for (const auto& path : {host.munge_socket, host.environment["SLURM_SACK_SOCKET"]}) host.add_socket(path);
    const policy::Plan plan = host.plan();
    for (const auto& path : files) CHECK_FALSE(can_see(plan, path));
    for (const auto& path :
         {host.munge_socket, host.environment["SLURM_SACK_SOCKET"], sys::cat("/opt/slurm/etc/slurm.conf")})
        CHECK_FALSE(can_see(plan, path));
    CHECK(can_see(plan, "/opt/slurm/bin"));
    CHECK(sys::contains(plan.variables.removed, "SLURM_JWT"));
}

TEST_CASE("the name service's sockets can be connected to when accounts are not filtered") {
    FakeHost host;
    host.add_socket("/var/lib/sss/pipes/nss");
    CHECK(host.plan().sockets.empty());
    host.add_file(FakeHost::user_file, "filter_passwd = false");
    CHECK(host.plan().sockets == sys::Strings{"/var/lib/sss/pipes/nss"});
}

TEST_CASE("the real clients are never taken from a directory that the user owns") {
    FakeHost host;
    host.add_slurm("/usr/bin");
    host.add_slurm("/home/alice/project");
    host.environment["PATH"] = "/home/alice/project:.:/usr/bin";
    CHECK(host.load().slurm_programs == "/usr/bin");
}

TEST_CASE("a wrapper or a library directory counts only if it is the site's") {
    FakeHost host;
    host.add_slurm("/opt/slurm/bin");
    for (const char* path : {"/data/bin/srun", "/opt/site/sbatch"}) host.add_program(path);
    for (const char* path : {"/data/lib", "/opt/slurm/lib"}) host.add_directory(path);
    host.environment["PATH"] = "/data/bin:/opt/site:/opt/slurm/bin";
    host.environment["LD_LIBRARY_PATH"] = "/data/lib:lib:/opt/slurm/lib";
    const policy::Session session = host.load();
    CHECK(session.slurm_programs == "/opt/slurm/bin");
    CHECK(session.slurm_wrappers == sys::Strings{"/opt/site/sbatch"});
    CHECK(session.slurm_libraries == sys::Strings{"/opt/slurm/lib"});
}

TEST_CASE("a step gets its own directories of PMIx and PALS, and the interconnects' devices") {
    FakeHost host;
    const sys::Strings own{"/tmp/spmix_appdir_1000_7.0", "/var/spool/slurmd/pmix.7.0",
                           "/var/spool/slurmd/mpi_cray_shasta/7.0"};
    const sys::Strings devices = sys::words(
        "/dev/hfi1_0 /dev/gdrdrv /dev/xpmem /dev/knem /dev/kdreg2 /dev/nvidia-caps-imex-channels/channel0");
    for (const auto& path : own) host.add_directory(path);
    for (const auto& path : devices) host.add_device(path);
    host.add_directory("/var/spool/slurmd/mpi_cray_shasta/8.0");
    host.add_link("/tmp/spmix_appdir_7.0", "/data");
    host.environment["PMI_SHARED_SECRET"] = host.environment["GOOGLE_CLOUD_PROJECT"] = "1";
    const policy::Plan plan = host.plan({.step = "7.0"});
    for (const auto& path : own) CHECK(can_change(plan, path));
    for (const auto& path : devices) CHECK(can_see(plan, path));
    CHECK_FALSE(can_see(plan, "/var/spool/slurmd/mpi_cray_shasta/8.0"));
    CHECK_FALSE(can_see(plan, "/data"));
    for (const char* name : {"PMI_SHARED_SECRET", "GOOGLE_CLOUD_PROJECT"})
        CHECK_FALSE(sys::contains(plan.variables.removed, name));
}

TEST_CASE("mounting cannot be allowed, and an unknown system call is an error") {
    FakeHost host;
    host.add_file(FakeHost::user_file, "allowed_syscalls = ['mount', 'bpf']");
    CHECK(sys::contains(host.plan().denied_syscalls, "mount"));
    CHECK_FALSE(sys::contains(host.plan().denied_syscalls, "bpf"));
    CHECK_FAILS(seccomp::compile_filter({"no_such_call"}), "no_such_call");
}
