#!/usr/bin/env bash
# secrets.sh FOLDER HUB_NAMESPACE [APP_NAMESPACE...]: makes the secrets that the chart and the component name.
#
# FOLDER keeps the authorities and users.txt, so keep it private. Run this again to renew the certificates, which last
# 90 days, or after an edit of users.txt. Nothing needs a restart.
set -euo pipefail
umask 077

if [ $# -lt 2 ] || [[ $1 = -* ]]; then
  echo "usage: secrets.sh FOLDER HUB_NAMESPACE [APP_NAMESPACE...]" >&2
  exit 2
fi
folder=$1 hub=$2
shift 2

# A new authority would lock the hub out of the agents of every namespace that is not named now.
in_use=$(kubectl -n "$hub" get secret fleetprof-client --ignore-not-found -o name)
if [ -n "$in_use" ] && [ ! -e "$folder/agents/ca-key.pem" ]; then
  echo "secrets.sh: $hub has secrets already, and $folder is not where they came from. Name that folder, or delete them." >&2
  exit 1
fi

# The hub's page has an authority of its own, so that a browser's trust in it reaches no further.
for use in agents https; do
  [ -e "$folder/$use/ca-key.pem" ] || fleetprof certs "$folder/$use" >/dev/null
done
fleetprof certs "$folder/agents" --renew >/dev/null
fleetprof certs "$folder/https" --renew --name "*.$hub.svc" --name "*.$hub.svc.cluster.local" >/dev/null

token() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }
[ -e "$folder/users.txt" ] || printf 'operator admin %s\nviewer prometheus %s\n' "$(token)" "$(token)" >"$folder/users.txt"

# secret NAMESPACE NAME OPTION...
secret() {
  kubectl -n "$1" create secret generic "${@:2}" --dry-run=client -o json | kubectl apply --server-side -f -
}
# tls_secret NAMESPACE NAME FILE, with the keys that cert-manager would give it.
tls_secret() {
  secret "$1" "$2" --from-file=ca.crt=<(cat "$(dirname "$3")/ca.pem") \
    --from-file=tls.crt=<(sed '/BEGIN.*KEY/,$d' "$3") --from-file=tls.key=<(sed -n '/BEGIN.*KEY/,$p' "$3")
}

tls_secret "$hub" fleetprof-https "$folder/https/agent.pem"
tls_secret "$hub" fleetprof-client "$folder/agents/client.pem"
secret "$hub" fleetprof-users --from-file=users.txt=<(cat "$folder/users.txt")
secret "$hub" fleetprof-metrics --from-file=token=<(awk '$2 == "prometheus" { printf "%s", $3 }' "$folder/users.txt")
for namespace in "${@:-$hub}"; do
  tls_secret "$namespace" fleetprof-agent "$folder/agents/agent.pem"
done
echo "Log in to the hub with a token of $folder/users.txt. Its certificate leads to $folder/https/ca.pem."
