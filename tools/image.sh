# shellcheck shell=bash
# ./dev image [--base IMAGE] [FOLDER]: leaves the container image in FOLDER or dist/packages/, for `docker load`.

base=
if [[ ${1:-} = --base && -n ${2:-} ]]; then
  base=$2
  shift 2
fi
[[ $# -le 1 && ${1:-} != -* ]] || die "usage: ./dev image [--base IMAGE] [FOLDER]"
out=$(realpath -m "${1:-$ROOT/dist/packages}")
containers=$(ensure_env containers)
[ "$(id -u)" = 0 ] || command -v newuidmap >/dev/null ||
  die "without root, Buildah needs newuidmap. Install the package uidmap, or shadow-utils."
work=$(mktemp -d)

# With a store of its own, it needs no engine and leaves the user's images alone.
buildah() {
  CONTAINERS_HELPER_BINARY_DIR=$containers/lib/podman PATH=$containers/bin:$PATH "$containers/bin/buildah" \
    --root "$work/store" --runroot "$work/run" --storage-driver vfs "$@"
}
trap 'buildah rmi --all --force >/dev/null 2>&1 || true; rm -rf "$work"' EXIT

"$ROOT/dev" package --tarball "$work/context" >/dev/null
version=$(basename "$work"/context/*.tar.gz -linux-x86_64.tar.gz)
version=${version#fleetprof-}
if [ -z "$base" ]; then
  # Each build gets the distribution's newest fixes, except in the tests, which have no network.
  [ -n "${FLEETPROF_PREBUILT:-}" ] || "$ROOT/deploy/image/base.sh" "$(image_base)"
  cp "$(image_base)" "$work/context/base.tar"
fi

policy=(--signature-policy "$containers/etc/containers/policy.json")
name=localhost/fleetprof:$version
archive=$out/fleetprof-$version-image.tar
buildah build --quiet "${policy[@]}" --isolation chroot --build-arg "BASE=${base:-minimal}" --tag "$name" \
  --label "org.opencontainers.image.version=$version" --file "$ROOT/deploy/image/Containerfile" "$work/context" >/dev/null
buildah push --quiet "${policy[@]}" "$name" "docker-archive:$work/image.tar:$name"
mkdir -p "$out"
mv "$work/image.tar" "$archive"
say "built $name"
echo "$archive"
