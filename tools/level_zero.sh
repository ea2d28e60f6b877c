# shellcheck shell=bash
# Obtains Level Zero's headers, which conda-forge does not have. Sourced by ./dev, after tools/envs.sh.

LEVEL_ZERO_PACKAGE=libze-dev=1.20.6-1

# Fetches Debian 13's package from the mirror that this machine's apt uses, and checks its signature. It needs no root,
# and leaves apt's own state alone.
fetch_level_zero() {
  local work=$1 keyring=/usr/share/keyrings/debian-archive-keyring.gpg mirror
  [ -e "$keyring" ] || return
  # shellcheck disable=SC2016 # apt expands it.
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Identifier: Packages' | grep -m1 '/debian/$') ||
    return
  mkdir -p "$work"/{lists/partial,cache/archives/partial,none}
  : >"$work/status"
  echo "deb [signed-by=$keyring target=Packages arch=amd64] $mirror trixie main" >"$work/sources.list"
  local options=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none"
    -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work/cache"
    -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" update --error-on=any &&
    (cd "$work" && apt-get "${options[@]}" download "$LEVEL_ZERO_PACKAGE" && dpkg-deb -x libze-dev_*.deb files)
}

# Prints the folder that has ze_api.h, or "none". A failed download is tried again after an hour.
level_zero_headers() {
  local own=$CACHE/${LEVEL_ZERO_PACKAGE/=/-} work
  if [ -n "${FLEETPROF_LEVEL_ZERO_HEADERS:-}" ]; then
    echo "$FLEETPROF_LEVEL_ZERO_HEADERS"
    return
  fi
  if [ ! -d "$own" ] && [ -z "$(find "$own.failed" -mmin -60 2>/dev/null)" ]; then
    work=$(mktemp -d "$own.XXXXXX")
    if fetch_level_zero "$work" >"$work/log" 2>&1; then
      mv -T "$work/files/usr/include/level_zero" "$own" 2>/dev/null || true
    else
      cp "$work/log" "$own.failed"
      say "could not fetch Level Zero's headers ($own.failed has apt's output). See docs/devices.md"
    fi
    rm -rf "$work"
  fi
  if [ -d "$own" ]; then
    echo "$own"
  elif grep -qs 'ZE_API_VERSION_1_12 ' /usr/include/level_zero/ze_api.h; then
    echo /usr/include/level_zero
  else
    echo none
  fi
}
