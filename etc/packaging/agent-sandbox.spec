# git archive --prefix=agent-sandbox-0.1.0/ -o ~/rpmbuild/SOURCES/agent-sandbox-0.1.0.tar.gz HEAD && rpmbuild -bb THIS_FILE
%global slurm_release %(rpm -q --qf '%%{VERSION}' slurm-devel | cut -d. -f1,2)
# Otherwise the main package has a dangling link to the program that it leaves to the plugin's.
%global _build_id_links alldebug

Name:           agent-sandbox
Version:        0.1.0
Release:        1%{?dist}
Summary:        Sandbox for AI coding agents on Slurm clusters
License:        LicenseRef-None-Chosen
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  gcc-c++ >= 12, meson >= 1.0, cmake, clang, scdoc, boost-devel >= 1.81, cli11-devel, fmt-devel, json-devel
BuildRequires:  libbpf-devel, libseccomp-devel, munge-devel, openssl-devel, slurm-devel, spdlog-devel, toml11-devel < 4

%description
Runs a command so that it can write to one project and submit jobs, but cannot
read keys or the data of others. Its jobs are confined too.

%package slurm
Summary:        Slurm plugin that confines the jobs of agent-sandbox
Requires:       %{name} = %{version}-%{release}, slurm >= %{slurm_release}, slurm < %{slurm_release}.999

%description slurm
Adds --agent-sandbox to sbatch, srun and salloc, once it is named in plugstack.conf.

%prep
%autosetup

%build
%meson -Dtests=disabled -Dstatic_stub=false
%meson_build

%install
%meson_install
sed -i 's|/usr/local/lib/|%{_libdir}/|' %{buildroot}%{_datadir}/%{name}/examples/plugstack.conf

%files
%{_bindir}/%{name}
%{_libexecdir}/%{name}
%exclude %{_libexecdir}/%{name}/step
%{_datadir}/%{name}
%{_datadir}/bash-completion/completions/%{name}
%{_datadir}/zsh/vendor-completions/_%{name}
%{_mandir}/man1/%{name}.1*

%files slurm
%{_libdir}/slurm/agent_sandbox.so
%{_libexecdir}/%{name}/step
