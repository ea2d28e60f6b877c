# shellcheck shell=bash
# ./dev demo [--no-hub] [LOGDIR]: starts a small fleet with one slow member, captures it, says where its time went, and
# then serves the hub until Ctrl-C. With --no-hub, or with no terminal, it ends after the summary.

with_hub=true
[ -t 1 ] || with_hub=false
if [ "${1:-}" = --no-hub ]; then
  with_hub=false
  shift
fi
[[ ${1:-} != -* ]] || die "usage: ./dev demo [--no-hub] [LOGDIR]"
logdir=${1:-logs}
[[ $logdir == /* || $PWD == "$ROOT" ]] || logdir=$PWD/$logdir
# The end-to-end tests have built it all, and are running from dist/ meanwhile.
if [ -z "${FLEETPROF_PREBUILT:-}" ]; then
  build
  run_bazel build //examples/search_service //examples:image_pipeline
fi
cd "$ROOT" || exit
python=$(ensure_env build)/bin/python3
PATH=$ROOT/dist/bin:$PATH

started=()
stop_all() {
  kill "${started[@]}" 2>/dev/null || true
  wait
}
trap stop_all EXIT

show() { printf '\n$ %s\n' "$*"; }

# Prints an address on loopback: with the given port if that is free, and else with any.
free_address() {
  "$python" -c '
import socket, sys
probe = socket.socket()
try:
    probe.bind(("127.0.0.1", int(sys.argv[1])))
except OSError:
    probe.bind(("127.0.0.1", 0))
print("%s:%d" % probe.getsockname())' "$1"
}
address=$(free_address 0)

# The service searches this project's own source.
mapfile -t sources < <(find agent cli client trace -name '*.h' -o -name '*.cc')
show "fleetprof run --listen $address -- search_service 0 FILE..."
exec {service}< <(FLEETPROF_JOB=search exec fleetprof run --listen "$address" -- \
  bazel-bin/examples/search_service/search_service 0 "${sources[@]}")
started+=($!)
read -r -u "$service" listening || die "the example service did not start"
echo "$listening"

show "python3 examples/load.py ${listening##* }"
exec {load}< <(exec "$python" examples/load.py "${listening##* }")
started+=($!)
read -r -u "$load" sending || die "the load generator did not start"
echo "$sending"

# PoCL is an OpenCL device on the CPU, so this process has a device's timeline on any machine.
OCL_ICD_VENDORS=$(ensure_env runtimes)/etc/OpenCL/vendors
export OCL_ICD_VENDORS POCL_CACHE_DIR=$CACHE/pocl
# Four replicas. Rank 2 has a wider blur than the others.
for rank in 0 1 2 3; do
  radius=$((rank == 2 ? 3 : 1)) tier=stable
  [ "$rank" != 2 ] || tier=canary
  show "RANK=$rank fleetprof run --listen $address -- image_pipeline 2 $radius"
  exec {pipeline}< <(RANK=$rank FLEETPROF_JOB=frames FLEETPROF_LABELS=tier=$tier exec fleetprof run --listen "$address" -- \
    bazel-bin/examples/image_pipeline 2 "$radius")
  started+=($!)
  read -r -u "$pipeline" _ || die "the OpenCL example did not start"
done

show "fleetprof capture $address --duration 2s --logdir $logdir"
fleetprof capture "$address" --duration 2s --logdir "$logdir"

if ! $with_hub; then
  kill "${started[1]}"
  unset 'started[1]'
  echo
  cat <&"$load"
fi

show "fleetprof summary $logdir"
fleetprof summary "$logdir"

show "fleetprof stragglers $logdir"
fleetprof stragglers "$logdir"

printf '\nThe trace is in %s. To see its timeline: dist/bin/fleetprof serve --logdir %q\n' "$(realpath "$logdir")" "$logdir"
$with_hub || exit 0

hub=$(free_address 9020)
show "fleetprof serve $address --logdir $logdir --listen $hub"
echo "Open the hub in a browser. Runs has this capture, and Fleet takes more. Ctrl-C ends the demo."
fleetprof serve "$address" --logdir "$logdir" --listen "$hub"
