#!/usr/bin/env bash
# Runs a command in a network namespace that has only loopback. JAX, TensorFlow and XProf listen on every interface
# and probe cloud metadata addresses, so they are never run outside one.
#
# Where namespaces are not allowed, the command runs without FLEETPROF_ISOLATED=1, and must skip those programs.
set -euo pipefail

if [ "${1:-}" = --inside ]; then
  shift
  # SIOCSIFFLAGS with IFF_UP, which spares the need for iproute2.
  "${FLEETPROF_PYTHON:-python3}" -c '
import fcntl, socket, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))'
  FLEETPROF_ISOLATED=1 JAX_PLATFORMS=cpu TPU_SKIP_MDS_QUERY=1 NO_GCE_CHECK=true exec "$@"
fi

for options in -n -rn; do
  if unshare "$options" true 2>/dev/null; then exec unshare "$options" "$0" --inside "$@"; fi
done
echo "dev: network namespaces are not allowed here, so whatever needs JAX, TensorFlow or XProf is skipped" >&2
exec "$@"
