#include "policy/config/toolchains.hpp"

#include "policy/config/layer.hpp"
#include "policy/config/project_choice.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

// What sites and package managers call the directory that holds their modules and all that those point to.
constexpr const char* software_trees = "app apps applications appl sw soft software packages easybuild spack";
// The parts of a prefix that its programs use. Anything else there may be someone's data.
constexpr const char* prefix_parts = "bin sbin lib lib64 libexec include share";
constexpr const char* library_variables =
    "LD_LIBRARY_PATH LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH PKG_CONFIG_PATH PYTHONPATH "
    "PERL5LIB R_LIBS R_LIBS_SITE R_LIBS_USER";
// The files of a conda or virtual environment in which users and tools leave tokens.
constexpr const char* conda_settings =
    ".condarc condarc .mambarc condarc.d/* pip.conf etc/npmrc etc/conda/activate.d/* "
    "conda-meta/state conda-meta/history pkgs/urls pkgs/urls.txt";
constexpr const char* venv_settings =
    "pip.conf bin/activate bin/activate.csh bin/activate.fish bin/postactivate";

class Finder {
public:
    Finder(const host::Host& host, const Session& session) : host_(host), session_(session) {}

    void add_modules() {
        for (const auto& directory : paths_in("MODULEPATH")) {
            if (add_software_tree(directory, true)) continue;
            // As in /shared/modulefiles, whose software is in /shared/apps.
            const size_t modules = sys::lower(directory).find("/module");
            if (modules != std::string::npos && modules > 0 && !is_own(directory))
                add_parts(directory.substr(0, modules), software_trees);
        }
        for (const char* name : {"MODULESHOME", "LMOD_PKG", "SPACK_ROOT"})
            for (const auto& directory : paths_in(name)) add(directory);
        for (const auto& directory : paths_in("SPACK_ROOT"))
            add_settings_files(directory, "etc/spack/*.yaml");
    }

    void add_conda() {
        for (const char* name : {"CONDA_PREFIX", "CONDA_PREFIX_1", "MAMBA_ROOT_PREFIX"})
            for (const auto& prefix : paths_in(name)) add_conda_prefix(prefix);
        for (const char* name : {"CONDA_EXE", "MAMBA_EXE"})
            for (const auto& program : paths_in(name)) {
                add(program);
                add_conda_prefix(sys::parent(sys::parent(program)));
            }
    }

    // Such as ~/micromamba, which is granted even if the environment does not lead to it.
    void add_granted_conda_settings() {
        origin_ = "home_readonly";
        for (const auto& name : session_.policy.texts("home_readonly"))
            if (const std::string prefix = sys::under(session_.home, name);
                !sys::contains(conda_prefixes_, prefix) && is_conda_prefix(prefix))
                for (const auto& base : sys::concat({prefix}, matches(prefix, "envs/[!.]*")))
                    add_settings_files(base, conda_settings);
    }

    void add_programs() {
        for (const auto& directory : paths_in("PATH"))
            if (!sys::within_any(directory, {"/usr", "/bin", "/sbin"}) && exists(directory))
                add_program_directory(directory);
    }

    void add_conda_environments() {
        const auto is_outside_projects = [&](const std::string& prefix) { return !is_in_project(prefix); };
        if ((variable("CONDA_EXE") + variable("MAMBA_EXE") + variable("CONDA_PREFIX")).empty() &&
            std::ranges::none_of(conda_prefixes_, is_outside_projects))
            return;
        origin_ = "conda's environments";
        const std::string own = session_.home + "/.conda";
        for (const auto& environment : matches(own, "envs/[!.]*")) add_conda_prefix(environment);
        // conda lists every environment here. One that lies in no directory for environments is some
        // project's.
        for (const auto& line :
             sys::lines(host_.read(own + "/environments.txt", max_config_size).value_or("")))
            if (const std::string path = sys::tidy(sys::trim(line));
                path.starts_with('/') && sys::parent(path).ends_with("envs") &&
                !sys::includes(path, "/.pixi/") && !sys::includes(path, "/..") && !is_in_project(path))
                add_conda_prefix(path);
        const auto put_first = [&](const char* name, const std::string& directory, const char* separator) {
            found.variables[name] =
                variable(name).empty() ? directory : sys::cat(directory, separator, variable(name));
        };
        put_first("CONDA_PKGS_DIRS", own + "/pkgs", ",");
        // conda refuses to have both of these.
        if (variable("CONDA_ENVS_DIRS").empty())
            put_first("CONDA_ENVS_PATH", own + "/envs", ":");
        else
            put_first("CONDA_ENVS_DIRS", own + "/envs", ":");
    }

    void add_libraries() {
        for (const auto& name : sys::words(library_variables))
            for (const auto& directory : paths_in(name)) add_unless_repository(directory);
    }

    void add_python() {
        for (const auto& prefix : paths_in("VIRTUAL_ENV")) add_venv(prefix);
        const std::string data = directory_or("XDG_DATA_HOME", ".local/share");
        // Each by itself, so that more can be installed beside them.
        add_each(directory_or("UV_PYTHON_INSTALL_DIR", data + "/uv/python"), "[!.]*");
        add_each(directory_or("UV_TOOL_DIR", data + "/uv/tools"), "[!.]*");
        add_each(directory_or("PIPX_HOME", data + "/pipx"), "venvs/*");
        add_each(session_.home, ".local/pipx/venvs/*");
        add_each(directory_or("PYTHONUSERBASE", ".local"), "lib/python*/site-packages");
        found.variables["PYTHONUSERBASE"] = prefix_;
    }

    void add_rust_and_node() {
        if (const std::string cargo = directory_or("CARGO_HOME", ".cargo"); is_found(cargo + "/bin")) {
            add_settings_files(cargo, "env config.toml");
            add_parts(directory_or("RUSTUP_HOME", ".rustup"), "toolchains settings.toml");
            found.variables["CARGO_INSTALL_ROOT"] = prefix_;
        }
        for (const auto& directory : paths_in("NVM_DIR"))
            add_parts(directory, "nvm.sh nvm-exec bash_completion alias");
    }

    void add_r_and_julia() {
        origin_ = "R's default library";
        add_each(session_.home, "R/*-library");
        if (const std::string named = variable("R_LIBS_USER"); !named.empty() || exists(session_.home + "/R"))
            found.variables["R_LIBS_USER"] =
                sys::cat(prefix_, "/lib/R:", named.empty() ? "~/R/%p-library/%v" : named);

        sys::Strings depots = paths_in("JULIA_DEPOT_PATH");
        if (depots.empty() && exists(session_.home + "/.julia")) depots = {session_.home + "/.julia"};
        for (const auto& depot : depots)
            add_parts(depot, "packages artifacts compiled environments registries juliaup");
        // The empty entry at the end stands for the depots that come with Julia.
        if (!depots.empty())
            found.variables["JULIA_DEPOT_PATH"] = sys::cat(prefix_, "/julia:", sys::join(depots, ":"), ":");
    }

    void add_settings() {
        add_settings_files(directory_or("XDG_CONFIG_HOME", ".config"), "pip/pip.conf uv/uv.toml");
        add_settings_files(session_.home, ".pip/pip.conf");
        for (const char* name : {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "PIP_CONFIG_FILE", "CONDARC"})
            for (const auto& file : paths_in(name)) found.settings_files.push_back({file, origin_});
        for (const auto& directory : paths_in("XDG_CACHE_HOME")) found.cache = directory;
    }

    Toolchains found;

private:
    [[nodiscard]] std::string variable(const std::string& name) const {
        return sys::lookup(host_.environment, name);
    }
    [[nodiscard]] bool exists(const std::string& path) const { return host_.try_resolve(path).exists(); }
    [[nodiscard]] bool is_own(const std::string& path) const {
        return host_.try_resolve(path).owner == host_.account.uid;
    }
    [[nodiscard]] bool is_found(const std::string& path) const {
        return std::ranges::any_of(found.paths, [&](const Value& it) { return sys::within(path, it.text); });
    }

    // What is found next is attributed to this variable.
    sys::Strings paths_in(const std::string& name) {
        origin_ = "$" + name;
        sys::Strings paths;
        for (const auto& entry : sys::split(variable(name), ':'))
            if (entry.starts_with('/') && !sys::contains(sys::components(entry), ".."))
                paths.push_back(sys::tidy(entry));
        return paths;
    }

    std::string directory_or(const std::string& name, const std::string& usual) {
        const sys::Strings named = paths_in(name);
        return named.empty() ? sys::under(session_.home, usual) : named[0];
    }

    void add(const std::string& path) {
        if (!is_found(path) && !sys::within(session_.home, path) && exists(path))
            found.paths.push_back({path, origin_});
    }

    void add_parts(const std::string& prefix, std::string_view parts) {
        for (const auto& part : sys::words(parts)) add(sys::under(prefix, part));
    }

    [[nodiscard]] sys::Strings matches(const std::string& base, const std::string& pattern) const try {
        // Most of these are missing, which one look at the top tells.
        return exists(
                   sys::under(base, is_pattern(sys::before(pattern, '/')) ? "." : sys::before(pattern, '/')))
                   ? host_.expand_pattern(pattern, base)
                   : sys::Strings{};
    } catch (const sys::Error&) {
        return {};
    }

    void add_each(const std::string& base, const std::string& pattern) {
        for (const auto& path : matches(base, pattern)) add(path);
    }

    void add_settings_files(const std::string& base, std::string_view patterns) {
        for (const auto& pattern : sys::words(patterns))
            for (const auto& path : matches(base, pattern))
                if (host_.try_resolve(path).is_file()) found.settings_files.push_back({path, origin_});
    }

    // A repository is likely to be another project.
    void add_unless_repository(const std::string& directory) {
        if (!is_found(directory) && (!is_own(directory) || !exists(directory + "/.git"))) add(directory);
    }

    // Adds the outermost directory above PATH that has such a name. The user's own counts only for MODULES.
    bool add_software_tree(const std::string& path, bool modules) {
        std::string tree;
        for (const auto& name : sys::components(path)) {
            tree += "/" + name;
            if (tree != "/cvmfs" && !sys::is_one_of(sys::lower(name), software_trees)) continue;
            if (sys::within(session_.home, tree) || (!modules && is_own(tree))) continue;
            add(tree);
            return true;
        }
        return false;
    }

    // Whether the directory is that of a loaded module, as in /x/GCC/12.3 for GCC/12.3.
    [[nodiscard]] bool is_module(const std::string& prefix) const {
        const auto is_its_root = [&](const auto& it) {
            return it.first.starts_with("EBROOT") && it.second == prefix;
        };
        return std::ranges::any_of(host_.environment, is_its_root) ||
               std::ranges::any_of(sys::split(variable("LOADEDMODULES"), ':'), [&](const auto& name) {
                   return sys::includes(name, '/') && prefix.ends_with("/" + name);
               });
    }

    void add_program_directory(const std::string& directory) {
        const std::string prefix = sys::parent(directory);
        const bool has_prefix = sys::is_one_of(sys::leaf(directory), "bin sbin condabin shims");
        if (has_prefix && prefix == session_.home + "/.local") {
            add_parts(prefix, "bin lib/node_modules"); // the rest holds the data of all the user's programs
            return;
        }
        if (has_prefix) add_conda_prefix(prefix);
        if (add_software_tree(directory, false) || is_found(directory)) return;
        if (!has_prefix || sys::within(session_.home, prefix)) {
            add_unless_repository(directory);
        } else if (exists(prefix + "/pyvenv.cfg")) {
            add_venv(prefix);
        } else if (is_module(prefix)) {
            add(prefix);
        } else {
            add(directory);
            add_parts(prefix, prefix_parts);
            if (sys::leaf(prefix) == ".pixi") add_parts(prefix, "envs manifests");
            if (sys::leaf(directory) == "shims") add_parts(prefix, "versions version plugins pyenv.d");
        }
    }

    [[nodiscard]] bool is_conda_prefix(const std::string& prefix) const {
        return exists(prefix + "/conda-meta") || exists(prefix + "/pkgs/urls.txt");
    }

    // Such a prefix holds nothing but packages, so it is granted whole.
    void add_conda_prefix(const std::string& prefix) {
        if (sys::contains(conda_prefixes_, prefix) || sys::within(prefix, session_.project) ||
            !is_conda_prefix(prefix))
            return;
        conda_prefixes_.push_back(prefix);
        add(prefix);
        if (is_own(prefix)) {
            add_settings_files(prefix, conda_settings);
            for (const auto& environment : matches(prefix, "envs/[!.]*")) add_conda_prefix(environment);
        }
    }

    // Whether the way to the directory leads through this project, or through one that has had a sandbox.
    [[nodiscard]] bool is_in_project(const std::string& path) const {
        const host::Route route = host_.try_resolve(path);
        const auto is_project = [&](const std::string& step) {
            return step == session_.project || has_been_project(session_, host_, step);
        };
        return std::ranges::any_of(route.steps, is_project);
    }

    // Its python is a link to the interpreter that made it. In a project, an agent could have aimed that
    // link.
    void add_venv(const std::string& prefix) {
        if (is_found(prefix + "/pyvenv.cfg") || !exists(prefix + "/pyvenv.cfg")) return;
        add_parts(prefix, sys::cat(prefix_parts, " pyvenv.cfg"));
        add_settings_files(prefix, venv_settings);
        const std::string base = sys::parent(sys::parent(host_.try_resolve(prefix + "/bin/python").path));
        if (host::is_system_directory(base) || is_in_project(prefix)) return;
        const auto is_there = [&](const std::string& path) { return exists(path); };
        if (std::ranges::none_of(matches(base, "lib/python3*/os.py"), is_there)) return;
        add_program_directory(base + "/bin");
    }

    const host::Host& host_;
    const Session& session_;
    std::string prefix_ = sys::under(session_.home, install_prefix);
    std::string origin_;
    sys::Strings conda_prefixes_;
};

} // namespace

Toolchains find_toolchains(const host::Host& host, const Session& session) {
    Finder finder(host, session);
    finder.add_modules();
    finder.add_conda();
    finder.add_programs();
    finder.add_conda_environments();
    finder.add_granted_conda_settings();
    finder.add_libraries();
    finder.add_python();
    finder.add_rust_and_node();
    finder.add_r_and_julia();
    finder.add_settings();
    return finder.found;
}

} // namespace policy
