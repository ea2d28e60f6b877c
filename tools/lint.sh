# shellcheck shell=bash
# ./dev lint [--fix] [FILE...]: every linter, on the named files or on all. --fix also reformats them.

fix=false
if [ "${1:-}" = --fix ]; then
  fix=true
  shift
fi
lint=$(ensure_env lint)/bin
cd "$ROOT" || exit
mapfile -t files < <(git ls-files --cached --others --exclude-standard -- "$@" | sort -u)
failed=()

# check NAME PATTERN COMMAND...: runs COMMAND on the files whose paths match PATTERN and, if set, not $except.
check() {
  local name=$1 pattern=$2 file matching=()
  shift 2
  for file in "${files[@]}"; do
    if [[ -f $file && $file =~ $pattern && ! $file =~ ${except:-^$} ]]; then matching+=("$file"); fi
  done
  [ ${#matching[@]} -eq 0 ] || "$@" "${matching[@]}" || failed+=("$name")
}

formatted='\.(c|cc|h|proto)$'
starlark='(^|[/.])(BUILD|WORKSPACE|bzl)$'
if $fix; then
  check clang-format "$formatted" "$lint/clang-format" -i
  check buildifier "$starlark" "$lint/buildifier"
  check ruff '\.pyi?$' "$lint/ruff" check --quiet --no-cache --fix-only
  check ruff '\.pyi?$' "$lint/ruff" format --quiet --no-cache
fi
check clang-format "$formatted" "$lint/clang-format" --dry-run --Werror
# The C++ rules are built into this Bazel, so the warnings that ask to load them do not apply.
check buildifier "$starlark" "$lint/buildifier" -mode=check -lint=warn \
  -warnings=-native-cc-binary,-native-cc-library,-native-cc-test,-native-cc-toolchain,-native-cc-toolchain-suite,-native-cc-import
check ruff '\.pyi?$' "$lint/ruff" check --quiet --no-cache
check ruff-format '\.pyi?$' "$lint/ruff" format --quiet --no-cache --check
check shellcheck '(\.sh|\.bash|\.sbatch|^dev|^\.ci/run)$' "$lint/shellcheck" --external-sources
except='^tests/|^python/' check mypy '\.pyi?$' "$lint/mypy" --no-error-summary --cache-dir="$CACHE/mypy"
check mypy '^python/.*\.pyi?$' "$lint/mypy" --no-error-summary --cache-dir="$CACHE/mypy"

# The page is one program, so it is checked as a whole.
page() {
  local tools biome=(check --error-on-warnings --colors=off)
  tools=$(ensure_env page_lint)
  ! $fix || biome+=(--write)
  (cd hub/page && "$tools/bin/biome" "${biome[@]}" && "$tools/bin/node" "$tools/lib/node_modules/typescript/bin/tsc")
}
check page '^hub/page/' page

tidy() {
  local actions
  actions=$(mktemp)
  # clang-tidy reads the generated headers, and takes each file's flags from Bazel's own actions.
  run_bazel build --noshow_progress --show_result=0 --output_groups=compilation_prerequisites_INTERNAL_ //... &&
    run_bazel aquery --noshow_progress --output=jsonproto --include_artifacts=false 'mnemonic(CppCompile, //...)' >"$actions" &&
    "$lint/python" tools/tidy.py --actions "$actions" --execroot "$(run_bazel info execution_root)" \
      --toolchain "$(env_path build)" --cache "$CACHE/tidy" "$@"
  local status=$?
  rm -f "$actions"
  return $status
}
check clang-tidy '\.(c|cc)$' tidy

[ ${#failed[@]} -eq 0 ] || die "lint failed: ${failed[*]}. './dev lint --fix' mends the formatting."
say "lint passed"
