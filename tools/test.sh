# shellcheck shell=bash
# ./dev test [KIND [ARGUMENT...]]: runs the tests, and ends with their count.
#
#   unit         Bazel's tests. Arguments go to Bazel in place of //...
#   e2e          pytest on tests/, against dist/. Arguments go to pytest.
#   asan, tsan   The agent's Bazel tests under AddressSanitizer with UBSan, or under ThreadSanitizer.
#
# With no kind it runs unit and e2e. FLEETPROF_TEST_REPORTS names a folder in which several runs add up their counts.

reports=${FLEETPROF_TEST_REPORTS:-$(mktemp -d)}
[ -n "${FLEETPROF_TEST_REPORTS:-}" ] || trap 'rm -rf "$reports"' EXIT
status=0

bazel_tests() {
  local kind=$1
  shift
  run_bazel test --keep_going --build_tests_only --build_event_json_file="$reports/$kind.json" "$@" || status=1
}

end_to_end() {
  prepare_programs //tests/... //examples/... //tools/gpu_kit/...
  "$ROOT/tools/isolated.sh" "$FLEETPROF_PYTHON" -m pytest --junitxml="$reports/e2e.xml" "$@" || status=1
}

kind=${1:-all}
shift || true
case $kind in
  all)
    bazel_tests unit //...
    end_to_end --numprocesses=2 --dist=loadfile
    ;;
  unit) bazel_tests unit "${@:-//...}" ;;
  e2e) end_to_end "$@" ;;
  asan | tsan)
    [ $# -gt 0 ] || set -- //agent/... //local/... //service/...
    bazel_tests "$kind" --config="$kind" "$@"
    ;;
  *) die "there is no kind of test '$kind'. The kinds are unit, e2e, asan and tsan." ;;
esac
"$(ensure_env build)/bin/python3" "$ROOT/tools/count_tests.py" "$reports" || status=1
exit $status
