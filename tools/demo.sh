# shellcheck shell=bash
# ./dev demo [LOGDIR]: starts a search service under load and an OpenCL pipeline, captures both, and says where their
# time went.

logdir=${1:-logs}
[[ $logdir == /* || $PWD == "$ROOT" ]] || logdir=$PWD/$logdir
# The end-to-end tests have built it all, and are running from dist/ meanwhile.
if [ -z "${FLEETPROF_DEMO_PREBUILT:-}" ]; then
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

address=$("$python" -c '
import socket
probe = socket.socket()
probe.bind(("127.0.0.1", 0))
print("%s:%d" % probe.getsockname())')

# The service searches this project's own source.
mapfile -t sources < <(find agent cli client trace -name '*.h' -o -name '*.cc')
show "fleetprof run --listen $address -- search_service 0 FILE..."
exec {service}< <(exec fleetprof run --listen "$address" -- \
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
show "fleetprof run --listen $address -- image_pipeline"
exec {pipeline}< <(exec fleetprof run --listen "$address" -- bazel-bin/examples/image_pipeline)
started+=($!)
read -r -u "$pipeline" _ || die "the OpenCL example did not start"

show "fleetprof capture $address --duration 2s --logdir $logdir"
fleetprof capture "$address" --duration 2s --logdir "$logdir"

kill "${started[1]}"
unset 'started[1]'
echo
cat <&"$load"

show "fleetprof summary $logdir"
fleetprof summary "$logdir"

printf '\nThe trace is in %s. To see its timeline: pip install xprof && xprof --logdir %q\n' \
  "$(realpath "$logdir")" "$logdir"
