# shellcheck shell=bash
# ./dev gpu-kit: leaves dist/gpu-kit.tar.gz, which tries the source `cupti` on a machine with a GPU and PyTorch.

kit_folder=${FLEETPROF_GPU_KIT_FOLDER:-$ROOT/dist}
# The end-to-end tests have built it all, and are running from dist/ meanwhile.
if [ -z "${FLEETPROF_PREBUILT:-}" ]; then
  build
  run_bazel build //tools/gpu_kit:libraw_cupti.so
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/gpu-kit"
cp -R "$ROOT"/dist/{bin,lib,python} "$ROOT"/tools/gpu_kit/*.py "$ROOT/bazel-bin/tools/gpu_kit/libraw_cupti.so" "$work/gpu-kit/"
rm -rf "$work/gpu-kit/lib/fleetprof/sql"
tar -C "$work" -cf - gpu-kit | gzip -4 >"$kit_folder/gpu-kit.tar.gz"
bytes=$(stat -c %s "$kit_folder/gpu-kit.tar.gz")
[ "$bytes" -lt 50000000 ] || die "the kit has $bytes bytes, and must stay under 50 MB"
echo "$kit_folder/gpu-kit.tar.gz ($((bytes / 1000000)) MB). On the GPU's machine: tar xf gpu-kit.tar.gz && python3 gpu-kit/run.py results"
