# shellcheck shell=bash
# ./dev demo [LOGDIR]: starts the example search service under load, captures it, and says where its time went.

logdir=${1:-logs}
[[ $logdir == /* || $PWD == "$ROOT" ]] || logdir=$PWD/$logdir
# The end-to-end tests have built it all, and are running from dist/ meanwhile.
if [ -z "${FLEETPROF_DEMO_PREBUILT:-}" ]; then
  build
  run_bazel build //examples/search_service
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
