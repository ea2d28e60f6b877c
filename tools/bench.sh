# shellcheck shell=bash
# ./dev bench [NAME [ARGUMENT...]] and ./dev soak [NAME [ARGUMENT...]]: runs one program of a folder, or all of them.
#
# Each is benchmarks/NAME.py or tests/soak/NAME.py, and runs with the tests' Python where it can reach only loopback.
# A file whose name starts with an underscore is a module of theirs, and is not run. If there is a
# tools/envs/bench_NAME.txt or soak_NAME.txt, FLEETPROF_TRIAL_ENV names that environment.

folder=${folder:-benchmarks}
names=()
for file in "$ROOT/$folder"/[!_]*.py; do names+=("$(basename "$file" .py)"); done
if [ $# -gt 0 ]; then
  [[ " ${names[*]} " == *" $1 "* ]] || die "there is no '$1' in $folder/. There are: ${names[*]}"
  names=("$1")
  shift
fi

prepare_programs "//$folder/..."
status=0
for name in "${names[@]}"; do
  say "$folder/$name.py"
  unset FLEETPROF_TRIAL_ENV
  [ ! -e "$ROOT/tools/envs/${command:?}_$name.txt" ] || FLEETPROF_TRIAL_ENV=$(ensure_env "${command}_$name")
  export FLEETPROF_TRIAL_ENV
  PYTHONPATH=$ROOT:$ROOT/dist/python "$ROOT/tools/isolated.sh" "$FLEETPROF_PYTHON" "$ROOT/$folder/$name.py" "$@" || status=1
done
exit $status
