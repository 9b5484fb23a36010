git_proxy_library = static_library('git_proxy', 'requests.cpp', 'user_config.cpp', dependencies: [audit, held])
git_proxy = declare_dependency(link_with: git_proxy_library, dependencies: [audit, held])
executable('git-proxy', 'main.cpp', dependencies: git_proxy, link_args: self_contained, install: true, install_dir: programs)
executable('git-ssh', 'stub.cpp', dependencies: sys, link_args: self_contained, install: true, install_dir: programs)
