# shellcheck shell=bash
# ./dev soak [NAME [ARGUMENT...]]: long trials, which run as the benchmarks do.

folder=tests/soak
# shellcheck source=tools/bench.sh
. "$ROOT/tools/bench.sh"
