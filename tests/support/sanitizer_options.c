// Linked into every program of the sanitized build, since ours start each other without ASAN_OPTIONS.
//
// Reports go to files, which run-suite looks for: most of our processes have no stderr. The search for leaks
// would need ptrace. Slurm's programs load the plugin, and with it the runtime, after they have started.
const char* __asan_default_options(void) {
    return "log_path=/var/tmp/sanitizer-report:detect_leaks=0:verify_asan_link_order=0";
}
