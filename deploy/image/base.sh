#!/usr/bin/env bash
# base.sh OUT.tar: makes the image's base from this machine's distribution, Debian or Ubuntu. It needs no root.
#
# That is glibc and libgcc_s, and BusyBox for the init container's cp and for `kubectl cp`.
set -euo pipefail
umask 022

out=${1:?usage: base.sh OUT.tar}
if ! command -v apt-get >/dev/null; then
  echo "base.sh: there is no apt-get. Name a base instead: ./dev image --base docker.io/library/debian:12-slim" >&2
  exit 1
fi
out=$(realpath -m "$out")
work=$(mktemp -d)
trap 'rm -rf "$work" "$out.$$"' EXIT
cd "$work"

mkdir -p lists/partial archives/partial
apt() {
  apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=1 \
    -o "APT::Sandbox::User=$(id -un)" "$@"
}
apt update
apt download libc6 libgcc-s1 busybox
# It holds libgcc_s's licence.
apt download "$(dpkg-deb --field libgcc-s1_*.deb Depends | grep -oE 'gcc-[0-9]+-base')"

mkdir -p root/{etc,var/lib/dpkg/status.d}
mkdir -m 1777 root/tmp
for folder in bin lib lib64; do
  mkdir -p "root/usr/$folder"
  ln -s "usr/$folder" "root/$folder"
done
for package in *.deb; do
  dpkg-deb --fsys-tarfile "$package" | tar -x -C root --keep-directory-symlink
  # Scanners learn from these what the image holds.
  dpkg-deb --field "$package" >"root/var/lib/dpkg/status.d/${package%%_*}"
done
rm -rf root/usr/lib/*/gconv
find root/usr/share -type f ! -name copyright -delete
find root/usr/share -type d -empty -delete
for program in cat chmod cp df diff du env grep head id ls mkdir mv ps rm sh sleep tar; do
  ln -s busybox "root/usr/bin/$program"
done
cat /etc/os-release >root/etc/os-release
printf '%s\n' root:x:0:0::/:/bin/sh fleetprof:x:65532:65532::/tmp:/bin/sh >root/etc/passwd
printf '%s\n' root:x:0: fleetprof:x:65532: >root/etc/group

tar -c -f "$out.$$" -C root --sort=name --owner=0 --group=0 --numeric-owner .
mv "$out.$$" "$out"
