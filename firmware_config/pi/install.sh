#!/bin/sh
# Installs or upgrades the door from the kit that this file lies in. Run it with sudo.
set -eu
umask 022

kit=$(cd "$(dirname "$0")" && pwd)
venv=/opt/facelatch
etc=/etc/facelatch
state=/var/lib/facelatch

fail() {
    echo "install.sh: $1" >&2
    exit 1
}

[ "$(id -u)" = 0 ] || fail "needs root. Run: sudo sh $0"
[ "$(getconf LONG_BIT)" = 64 ] || fail "this is a 32-bit system. Write Raspberry Pi OS Lite (64-bit) to the card."
[ -d /boot/firmware ] || fail "/boot/firmware is missing. Use Raspberry Pi OS Bookworm or Trixie."
[ -f "$kit/door.toml" ] || [ -f "$etc/door.toml" ] || fail "the kit has no door.toml. Run 'facelatch provision' again."

# The camera, GPIO and input libraries must match the system's, so they come from apt.
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    python3-venv python3-numpy python3-picamera2 python3-lgpio python3-evdev
/usr/bin/python3 -m venv --system-site-packages "$venv"

# apt's picamera2 breaks under any NumPy but the one that it was built for.
numpy=$(/usr/bin/python3 -I -c 'import numpy; print(numpy.__version__)')
pip_install() {
    "$venv/bin/python" -I -m pip install --no-cache-dir --only-binary :all: "$@"
}
upgrade=$([ -e "$venv/bin/facelatch-edge" ] && echo yes || echo no)
pip_install --constraint "$kit/constraints.txt" "numpy==$numpy" "$kit"/facelatch-*.whl
# Two builds may carry one version number.
if [ "$upgrade" = yes ]; then pip_install --force-reinstall --no-deps "$kit"/facelatch-*.whl; fi
"$venv/bin/python" -I -c 'import edge_runtime.service.loop, picamera2' ||
    fail "the libraries do not load. The error above names the one at fault."

id facelatch >/dev/null 2>&1 ||
    useradd --system --user-group --home-dir "$state" --shell /usr/sbin/nologin facelatch
# The camera, the pins, serial ports, and USB card readers.
for group in video gpio dialout input; do
    if getent group "$group" >/dev/null; then usermod --append --groups "$group" facelatch; fi
done
# Members of the group may flash over SSH.
if [ "${SUDO_USER:-root}" != root ]; then usermod --append --groups facelatch "$SUDO_USER"; fi
install -d -o root -g facelatch -m 0750 "$etc"
install -d -o facelatch -g facelatch -m 0750 "$state"
install -d -o facelatch -g facelatch -m 2770 "$state/inbox"

# Secrets leave the boot partition, which every user can read.
if [ -f "$kit/door.toml" ]; then
    if [ -f "$etc/door.toml" ] && ! cmp -s "$etc/door.toml" "$kit/door.toml"; then
        cp -p --backup=numbered "$etc/door.toml" "$etc/door.toml.before"
        echo "The kit's settings replace the door's, which are kept as $etc/door.toml.before."
    fi
    for file in board trusted.pub update.key broker-ca.pem camera-ca.pem panel.key reader.key door.toml; do
        if [ -f "$kit/$file" ]; then install -g facelatch -m 0640 "$kit/$file" "$etc/$file"; fi
    done
    sync
    rm -f "$kit/door.toml" "$kit/update.key" "$kit/panel.key" "$kit/reader.key"
fi
if [ -f "$kit/door.bundle" ]; then
    install -o facelatch -g facelatch -m 0640 "$kit/door.bundle" "$state/inbox/door.bundle"
    sync
    rm "$kit/door.bundle"
fi

# By hand, the command runs as the service's user, so that it leaves no files of root's.
cat >/usr/local/bin/facelatch-edge <<WRAPPER
#!/bin/sh
[ "\$(id -u)" = 0 ] || exec sudo "\$0" "\$@"
cd $state && exec runuser -u facelatch -- $venv/bin/facelatch-edge "\$@"
WRAPPER
chmod 0755 /usr/local/bin/facelatch-edge

install -m 0644 "$kit/facelatch.service" /etc/systemd/system/facelatch.service
# The board's own watchdog restarts a hung kernel.
mkdir -p /etc/systemd/system.conf.d
printf '[Manager]\nRuntimeWatchdogSec=15\n' >/etc/systemd/system.conf.d/facelatch.conf
if [ -f "$kit/timesyncd.conf" ]; then
    install -D -m 0644 "$kit/timesyncd.conf" /etc/systemd/timesyncd.conf.d/facelatch.conf
else
    rm -f /etc/systemd/timesyncd.conf.d/facelatch.conf
fi
"$venv/bin/python" -I -m firmware_config.pi.prepare
# Without a bundle there is nothing to time yet, and the service does it before its first run.
rm -f "$state/networks.json"
/usr/local/bin/facelatch-edge tune 2>/dev/null || true
systemctl enable facelatch.service
sync
if [ -d /run/systemd/system ]; then systemctl try-restart --no-block facelatch.service; fi

echo "Facelatch is installed. Start the door with: sudo reboot"
