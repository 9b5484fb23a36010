/* Slurm refuses cgroup/v2 on a host that has v1 too. Preloaded, this shows it only its place in v2. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int preloaded_open(const char* path, int flags, int mode) __asm__("open");

int preloaded_open(const char* path, int flags, int mode) {
    const int file = (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    if (file < 0 || fnmatch("/proc/*/cgroup", path, FNM_PATHNAME) != 0) return file;
    char text[4096] = "\n";
    const char* line = read(file, text + 1, sizeof text - 2) > 0 ? strstr(text, "\n0::") : NULL;
    close(file);
    const int copy = memfd_create("cgroup", MFD_CLOEXEC);
    return line != NULL && pwrite(copy, line + 1, strlen(line + 1), 0) > 0 ? copy : -1;
}
