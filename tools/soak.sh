# shellcheck shell=bash
# ./dev soak [NAME [ARGUMENT...]]: long trials, which run as the benchmarks do.

# The fuzzer has a configuration of its own. It is copied, since Bazel's links lead to whichever was built last.
if [ "${1:-fuzz}" = fuzz ]; then
  clang=$(ensure_env soak_fuzz)/lib/clang
  run_bazel build --config=fuzz --linkopt="$(echo "$clang"/*/lib/linux/"libclang_rt.fuzzer-$(uname -m).a")" //tests/fuzz:fuzzer
  export FLEETPROF_FUZZ_CACHE=$CACHE/fuzz
  install -D "$ROOT/bazel-bin/tests/fuzz/fuzzer" "$FLEETPROF_FUZZ_CACHE/fuzzer"
fi

folder=tests/soak
# shellcheck source=tools/bench.sh
. "$ROOT/tools/bench.sh"
