# shellcheck shell=bash
# ./dev package [--tarball | --wheel] [FOLDER]: leaves both packages, or one, in FOLDER or dist/packages/.

only=()
case ${1:-} in --tarball | --wheel)
  only=(--only "${1#--}")
  shift
  ;;
esac
[[ $# -le 1 && ${1:-} != -* ]] || die "usage: ./dev package [--tarball | --wheel] [FOLDER]"
out=$(realpath -m "${1:-$ROOT/dist/packages}")
# The end-to-end tests have built it all, and are running from dist/ meanwhile.
[ -n "${FLEETPROF_PREBUILT:-}" ] || build
environments=()
for name in build data devices hub net; do environments+=("$name=$(ensure_env "$name")"); done
cd "$ROOT/tools" || exit
"$(ensure_env build)/bin/python3" -BE -m package.main --dist "$ROOT/dist" --out "$out" "${only[@]}" \
  --launcher "$ROOT/bazel-bin/tools/package/wheel/fleetprof" "${environments[@]}"
