#include "slurm/site.hpp"

#include "sys/error.hpp"
#include "sys/path.hpp"

#include <sys/stat.h>

namespace slurm {
namespace {

constexpr size_t max_slurm_conf_size = size_t{64} << 20;

void take_broadcast_setting(const std::string& key, const std::string& value, Site& site) {
    if (key == "bcastexclude") site.broadcast_exclusions = value;
    if (key != "bcastparameters" && key != "sbcastparameters") return;
    for (const auto& item : sys::split(value, ',')) {
        if (sys::lower(item).starts_with("destdir=")) site.broadcast_directory = sys::after(item, '=');
        if (sys::lower(item) == "send_libs") site.broadcasts_libraries = true;
    }
}

void take_setting(const std::string& key, const std::string& value, Site& site) {
    take_broadcast_setting(key, value, site);
    if (key == "clustername") site.cluster = sys::lower(value);
    if (key == "accountingstoragetype") site.may_federate = value.ends_with("slurmdbd");
    if (key == "authtype") site.uses_munge = value.ends_with("munge");
    if (key == "taskprolog") site.task_prolog = value;
    if ((key == "tmpfs" || key == "pmixclitmpdirbase") && value.starts_with('/')) site.temporary = value;
    if (key == "slurmdspooldir" && value.starts_with('/')) site.spool = value;
    if (key == "mpidefault") site.default_mpi = sys::lower(value);
    if (key == "jobfileappend") site.appends_logs = value != "0";
    if (key == "jobcontainertype" || key == "namespacetype") site.has_containers = !value.ends_with("none");
    if (key == "slurmdparameters")
        site.contains_spank = sys::contains(sys::split(sys::lower(value), ','), "contain_spank");
    if (key != "authinfo" && key != "authaltparameters" && key != "accountingstoragepass") return;
    // Each is a list in which a path, bare or after NAME=, is that of a socket or a key.
    for (const auto& item : sys::split(value, ',')) {
        const std::string path = sys::after(item, '=');
        if (!path.starts_with('/')) continue;
        site.secrets.push_back(path);
        if (key == "authinfo" && (item == path || item.starts_with("socket="))) site.munge_socket = path;
    }
}

// In the order in which Slurm's clients look. The path that is built into them lies below their PREFIX.
sys::Strings config_candidates(const host::Host& host, const std::string& prefix) {
    sys::Strings paths;
    if (const std::string named = sys::lookup(host.environment, "SLURM_CONF"); named.starts_with('/'))
        paths.push_back(named);
    for (const auto& root : {prefix, std::string(), std::string("/usr/local")})
        sys::append(paths, {root + "/etc/slurm.conf", root + "/etc/slurm/slurm.conf"});
    paths.emplace_back("/run/slurm/conf/slurm.conf"); // where configless hosts keep it
    return paths;
}

// When a daemon restarts it makes a new socket, which a mount over the old one would not hide. So the
// directory is hidden too, if it holds nothing but the socket and the daemon's pid and seed files.
void add_socket_directories(const host::Host& host, sys::Strings& secrets) {
    for (const auto& secret : sys::Strings(secrets)) {
        const host::Route route = host.resolve(secret);
        if (route.type != host::FileType::other) continue;
        const std::string directory = sys::parent(route.path);
        const auto belongs = [&](const std::string& name) {
            return name.starts_with(sys::leaf(route.path)) || name.ends_with(".pid") ||
                   name.ends_with(".seed");
        };
        if (!host::is_system_directory(directory) && (host.inspect(directory).mode & S_IROTH) != 0 &&
            std::ranges::all_of(host.list(directory), belongs))
            secrets.push_back(directory);
    }
}

// Reads the values that matter from slurm.conf and the files that it includes.
void scan(const host::Host& host, const std::string& path, Site& site, int depth) {
    const host::Route route = host.resolve(path);
    if (!route.is_file() || depth > 4) return;
    if (depth == 0) std::tie(site.default_mpi, site.may_federate) = std::pair("none", false);
    site.secrets.push_back(path);
    for (const auto& line : sys::lines(host.read(route.path, max_slurm_conf_size).value_or(""))) {
        const auto words = sys::words(std::string_view(line).substr(0, line.find('#')));
        if (words.empty()) continue;
        const std::string first = sys::lower(words[0]);
        if (first == "include" && words.size() > 1)
            scan(host, sys::under(sys::parent(path), words[1]), site, depth + 1);
        for (const auto& word : words)
            if (const size_t equals = word.find('='); equals != std::string::npos)
                take_setting(sys::lower(word.substr(0, equals)),
                             sys::replace_all(word.substr(equals + 1), "\"", ""), site);
    }
}

} // namespace

Site inspect_site(const host::Host& host, const std::string& clients) {
    Site site;
    site.munge_socket = host.munge_socket;
    site.secrets = sys::words("/etc/slurm /etc/slurm-llnl /etc/munge /run/munge /run/slurm /run/slurmctld "
                              "/run/slurmd /run/slurmdbd /var/spool/slurmd /var/spool/slurm /var/lib/munge "
                              "/usr/local/var/run/munge /usr/local/etc/munge");
    for (const auto& name : host.list("/run"))
        if (name.starts_with("slurm-")) site.secrets.push_back("/run/" + name);
    for (const auto& path : {host.munge_socket, sys::lookup(host.environment, "SLURM_SACK_SOCKET")})
        if (path.starts_with('/')) site.secrets.push_back(path);
    const std::string prefix = clients.empty() || sys::parent(clients) == "/" ? "" : sys::parent(clients);
    for (const auto& conf : config_candidates(host, prefix)) {
        if (!host.resolve(conf).exists()) continue;
        for (const auto& name : {sys::leaf(conf), sys::cat("slurm.key"), sys::cat("slurm.jwks")})
            site.secrets.push_back(sys::under(sys::parent(conf), name));
        if (site.default_mpi) continue;
        scan(host, conf, site, 0);
        scan(host, sys::parent(conf) + "/mpi.conf", site, 1);
        if (!site.task_prolog.empty()) site.task_prolog = sys::under(sys::parent(conf), site.task_prolog);
    }
    add_socket_directories(host, site.secrets);
    const std::string node = sys::lookup(host.environment, "SLURMD_NODENAME");
    const std::string short_name = sys::before(host.name, '.');
    for (std::string* path : {&site.spool, &site.temporary})
        *path = sys::replace_all(sys::replace_all(*path, "%n", node), "%h", short_name);
    return site;
}

} // namespace slurm
