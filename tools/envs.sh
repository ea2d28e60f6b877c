# shellcheck shell=bash
# Creates the environments listed in tools/envs/, in a cache outside the checkout. Sourced by ./dev.
#
# A list has one conda-forge package a line; lines that start with "pip:" come from PyPI. Only debian.txt
# lists the distribution's. An environment's folder is
# named for its list's hash, so checkouts with different pins share one cache without disturbing each other.

CACHE=${FLEETPROF_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fleetprof}
RATTLER_VERSION=0.26.0

say() { printf 'dev: %s\n' "$*" >&2; }
die() {
  say "$*"
  exit 1
}

env_packages() { grep -vE '^(#|$)' "$ROOT/tools/envs/$1.txt"; }

env_path() { printf '%s/envs/%s-%s\n' "$CACHE" "$1" "$(env_packages "$1" | sha256sum | cut -c1-8)"; }

# Prints the path of a conda-compatible installer, fetching micromamba when the machine has none.
installer() {
  local tool own=$CACHE/installer
  for tool in micromamba mamba conda; do
    command -v "$tool" && return
  done
  if [ ! -x "$own/prefix/bin/micromamba" ]; then
    command -v python3 >/dev/null || die "found no micromamba, mamba, conda or python3. Install any one of them."
    say "no micromamba, mamba or conda on PATH: fetching micromamba into $own"
    python3 "$ROOT/tools/fetch_installer.py" "$RATTLER_VERSION" "$own" >&2 || die "could not fetch micromamba"
  fi
  echo "$own/prefix/bin/micromamba"
}

# Unpacks the distribution's packages, and what the machine lacks of their dependencies. That needs no root, installs
# nothing and starts no service. Without apt the folder stays empty, and tests that need it say so.
unpack_debian_packages() {
  local prefix=$1 apt=$1/apt packages package
  rm -rf "$prefix"
  mkdir -p "$apt/lists/partial" "$apt/archives/partial"
  if command -v apt-get >/dev/null; then
    say "unpacking Debian's packages into $prefix (once)"
    mapfile -t packages < <(env_packages debian)
    set -- -qq -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)"
    apt-get "$@" update || die "could not update the lists of Debian's packages"
    apt-get "$@" install --download-only --reinstall --no-install-recommends "${packages[@]}" ||
      die "could not download Debian's packages"
    for package in "$apt"/archives/*.deb; do dpkg-deb --extract "$package" "$prefix" || die "could not unpack $package"; done
  fi
  rm -rf "$apt"
  touch "$prefix/.complete"
}

create_env() {
  local name=$1 prefix=$2 tool conda_packages pip_packages
  if [ "$name" = debian ]; then
    unpack_debian_packages "$prefix"
    return
  fi
  mapfile -t conda_packages < <(env_packages "$name" | grep -v '^pip:')
  mapfile -t pip_packages < <(env_packages "$name" | sed -n 's/^pip://p')
  tool=$(installer) || exit
  say "installing the '$name' environment into $prefix (once)"
  rm -rf "$prefix"
  CONDA_OVERRIDE_GLIBC=2.28 MAMBA_ROOT_PREFIX=$CACHE/mamba CONDA_PKGS_DIRS=$CACHE/mamba/pkgs \
    "$tool" create --quiet --yes --override-channels --channel conda-forge --prefix "$prefix" "${conda_packages[@]}" ||
    die "could not install the '$name' environment"
  if [ ${#pip_packages[@]} -gt 0 ]; then
    "$prefix/bin/python" -m pip install --quiet --no-cache-dir --root-user-action=ignore "${pip_packages[@]}" ||
      die "could not install the PyPI packages of the '$name' environment"
  fi
  touch "$prefix/.complete"
}

# Prints the folder of the named environment, creating it first if need be. An interrupted install starts over.
ensure_env() {
  local prefix
  prefix=$(env_path "$1")
  if [ ! -e "$prefix/.complete" ]; then
    mkdir -p "$CACHE/envs" || die "cannot create $CACHE. Set FLEETPROF_CACHE to a folder that you can write."
    (
      flock 9
      [ -e "$prefix/.complete" ] || create_env "$1" "$prefix"
    ) 9>"$CACHE/envs/.lock" >&2 || exit
  fi
  echo "$prefix"
}

# Where the container image's base is kept.
image_base() { printf '%s/image-base-%s.tar\n' "$CACHE" "$(sha256sum <"$ROOT/deploy/image/base.sh" | cut -c1-8)"; }

# Downloads a Hugging Face model for the tests, which then run with no network. Exports HF_HOME.
ensure_model() {
  export HF_HOME=$CACHE/models
  [ ! -e "$HF_HOME/${1//\//--}.complete" ] || return 0
  say "downloading $1 into $HF_HOME (once)"
  "$(ensure_env test)/bin/python" -c '
import sys, huggingface_hub
huggingface_hub.snapshot_download(sys.argv[1], allow_patterns=["*.json", "*.txt", "model.safetensors"],
                                  ignore_patterns=["*/*"])' "$1" || die "could not download $1"
  touch "$HF_HOME/${1//\//--}.complete"
}

# Prints the path of Chromium. Where there is none, it installs Debian's package, or else Playwright's own build.
ensure_chromium() {
  local found as_root=() browsers=$CACHE/browsers
  found=$(command -v "${FLEETPROF_CHROMIUM:-chromium}" google-chrome "$browsers"/chromium-*/chrome-linux*/chrome | head -n 1) || true
  if [ -z "$found" ]; then
    say "installing Chromium (once). FLEETPROF_CHROMIUM may name one instead."
    [ "$(id -u)" = 0 ] || as_root=(sudo --non-interactive)
    if "${as_root[@]}" apt-get update -qq >&2 && "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -qq --yes --no-install-recommends chromium fonts-liberation >&2; then
      found=$(command -v chromium)
    elif PLAYWRIGHT_BROWSERS_PATH=$browsers "$(ensure_env browser)/bin/playwright" install --no-shell chromium >&2; then
      found=$(command -v "$browsers"/chromium-*/chrome-linux*/chrome)
    fi
  fi
  [ -n "$found" ] || die "could not install Chromium. Install it, or set FLEETPROF_CHROMIUM to its path."
  echo "$found"
}
