# shellcheck shell=bash
# A small image, and a registry on the host "web" that has it. Source e2e.bash or world.bash first.

# Makes /usr/local/share/box, with busybox.
# shellcheck disable=SC2016,SC2154
start_registry() {
  as_root 'mkdir -p /usr/local/share/box; cd /usr/local/share/box; mkdir -p bin etc tmp var/tmp proc sys dev; cp /bin/busybox bin; chroot . /bin/busybox --install -s /bin
    printf "#!/bin/sh\nexec /bin/sh \"\$@\"\n" | install /dev/stdin bin/bash; echo box >etc/image; touch etc/passwd etc/group; chmod 1777 tmp'
  on web root 'cat >/tmp/registry' <"$support/registry"
  on web root "$functions"'cd /tmp; tar -C /usr/local/share/box -cf layer.tar .; python3 registry layer.tar >registry.log 2>&1 </dev/null & echo $! >registry.pid
    await "grep ready registry.log"'
}

# shellcheck disable=SC2016
stop_registry() { on web root 'kill $(cat /tmp/registry.pid)'; }
