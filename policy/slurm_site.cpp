#include "policy/slurm_site.hpp"

#include "policy/installation.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

constexpr size_t max_slurm_conf_size = size_t{64} << 20;

void take_setting(const std::string& key, const std::string& value, SlurmSite& site) {
    if (key == "taskprolog" && value.starts_with('/')) site.task_prolog = value;
    if (key == "slurmdspooldir" && value.starts_with('/')) site.spool = value;
    if (key == "mpidefault") site.default_mpi = sys::lower(value);
    if (key == "jobfileappend") site.appends_logs = value != "0";
    if (key == "jobcontainertype" || key == "namespacetype") site.has_containers = !value.ends_with("none");
    if (key == "slurmdparameters")
        site.contains_spank = sys::contains(sys::split(sys::lower(value), ','), "contain_spank");
    if (key != "authinfo") return;
    for (const auto& item : sys::split(value, ','))
        if (const std::string socket = item.starts_with("socket=") ? item.substr(7) : item;
            socket.starts_with('/'))
            site.secrets.push_back(socket);
}

// Reads the values that matter from slurm.conf and the files that it includes.
void scan(const Host& host, const std::string& path, SlurmSite& site, int depth) {
    const Route route = resolve(host, path);
    if (route.type != FileType::file || depth > 4) return;
    if (depth == 0) site.default_mpi = "none";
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

std::string find_slurm_programs(const Host& host, const std::string& search_path) {
    const auto users_own = [&](const std::string& path) {
        return host.account.uid != 0 &&
               (host.inspect(path).owner == host.account.uid || host.can_write(path));
    };
    for (const auto& directory : sys::split(search_path + ":/usr/local/bin:/usr/bin", ':')) {
        if (!directory.starts_with('/') || sys::within(directory, inside::directory)) continue;
        const Route route = resolve(host, sys::under(directory, "sbatch"));
        if (route.type == FileType::file && sys::leaf(route.path) == "sbatch" &&
            std::ranges::none_of(route.steps, users_own))
            return sys::parent(route.path);
    }
    return {};
}

SlurmSite inspect_slurm_site(const Host& host) {
    SlurmSite site;
    site.secrets = sys::words("/etc/slurm /etc/slurm-llnl /etc/munge /run/munge /run/slurm /run/slurmctld "
                              "/run/slurmd /run/slurmdbd /var/spool/slurmd /var/spool/slurm /var/lib/munge "
                              "/usr/local/var/run/munge /usr/local/etc/slurm.conf");
    for (const auto& name : host.list("/run"))
        if (name.starts_with("slurm-")) site.secrets.push_back("/run/" + name);
    std::string conf = sys::lookup(host.environment, "SLURM_CONF");
    if (!conf.starts_with('/')) conf = "/etc/slurm/slurm.conf";
    if (!resolve(host, conf).exists()) conf = "/run/slurm/conf/slurm.conf"; // where configless hosts keep it
    site.secrets.push_back(conf);
    for (const char* key : {"slurm.key", "slurm.jwks"})
        site.secrets.push_back(sys::under(sys::parent(conf), key));
    scan(host, conf, site, 0);
    const std::string node = sys::lookup(host.environment, "SLURMD_NODENAME");
    site.spool = sys::replace_all(sys::replace_all(site.spool, "%n", node), "%h", node);
    return site;
}

} // namespace policy
