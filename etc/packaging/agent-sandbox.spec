# For RHEL 9 with EPEL and CodeReady Builder. Its Boost is too old, so the header-only libraries come from the wraps:
#
#   meson subprojects download && tar -czf ~/rpmbuild/SOURCES/agent-sandbox-VERSION.tar.gz --exclude-vcs --exclude='./build*' \
#     --transform 's|^\.|agent-sandbox-VERSION|S' . && rpmbuild -bb THIS_FILE
%{!?slurm_release: %global slurm_release %(rpm -q --qf '%%{VERSION}' slurm-devel | cut -d. -f1,2)}
%if 0%{?rhel}
%global enable_toolset source /opt/rh/gcc-toolset-13/enable
%global wraps --force-fallback-for=boost,cli11,nlohmann_json,toml11
%endif
# Otherwise the main package has a dangling link to each program that it leaves to the plugin's.
%global _build_id_links alldebug

Name:           agent-sandbox
Version:        0.2.0
Release:        1%{?dist}
Summary:        Sandbox for AI coding agents on Slurm clusters
License:        LicenseRef-None-Chosen
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  gcc-toolset-13-gcc-c++, gcc-toolset-13-annobin-plugin-gcc, meson >= 0.63, clang, scdoc
BuildRequires:  libbpf-devel, libseccomp-devel, munge-devel, openssl-devel, slurm-devel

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
%{?enable_toolset}
%meson -Dtests=disabled -Dstatic_stub=false %{?wraps}
%meson_build

%install
%{?enable_toolset}
%meson_install
sed -i 's|/usr/local/lib/|%{_libdir}/|' %{buildroot}%{_datadir}/%{name}/examples/plugstack.conf

%files
%{_bindir}/%{name}
%{_libexecdir}/%{name}
%exclude %{_libexecdir}/%{name}/step
%exclude %{_libexecdir}/%{name}/leave_directory.so
%{_datadir}/%{name}
%{_datadir}/bash-completion/completions/%{name}
%{_datadir}/zsh/vendor-completions/_%{name}
%{_mandir}/man1/%{name}.1*

%files slurm
%{_libdir}/slurm/agent_sandbox.so
%{_libexecdir}/%{name}/step
%{_libexecdir}/%{name}/leave_directory.so
