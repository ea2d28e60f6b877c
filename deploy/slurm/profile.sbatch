#!/usr/bin/env bash
# Runs a program with the agent in every task, and captures all of them once it has warmed up.
#
#   sbatch --nodes 4 --ntasks-per-node 8 profile.sbatch python train.py
#
# fleetprof must be on PATH, and the working folder on a file system that the nodes share. The job's status is the
# program's, whatever becomes of the capture.
#SBATCH --job-name=profiled
set -u

logdir=${PROFILE_LOGDIR:-logs}
after=${PROFILE_AFTER:-60}                                 # As sleep takes it. "never" leaves capturing to you.
read -ra options <<<"${PROFILE_OPTIONS:---duration 5s}"    # Of `fleetprof capture`.
port=${PROFILE_PORT:-$((20000 + SLURM_JOB_ID % 10000))}    # Jobs that share a node need a port each.

if [ $# -eq 0 ]; then
  echo "usage: sbatch [OPTION...] profile.sbatch PROGRAM [ARGUMENT...]" >&2
  exit 2
fi

# Other users reach the nodes too. Only who can read these keys gets in, and they end with the job.
keys=$PWD/.fleetprof-$SLURM_JOB_ID
trap 'rm -rf "$keys"' EXIT
rm -rf "$keys" # A requeued job keeps its id.
if ! fleetprof certs "$keys" --days 365 >/dev/null; then
  echo "profile.sbatch: running without the agent" >&2
  srun "$@"
  exit
fi
capture=(fleetprof capture "slurm:$SLURM_JOB_ID:$port" --logdir "$(realpath -m "$logdir")" "${options[@]}"
  --tls-cert "$keys/client.pem" --tls-ca "$keys/ca.pem" --tls-server-name fleetprof-agent)
echo "To capture this job at any time: $(printf '%q ' "${capture[@]}")"

if [ "$after" != never ]; then
  (sleep "$after" && exec "${capture[@]}") &
  timer=$!
fi
srun fleetprof run --listen "0.0.0.0:$port" --tls-cert "$keys/agent.pem" --tls-ca "$keys/ca.pem" -- "$@"
status=$?

# This ends a wait, and has a capture save what it has.
if [ -n "${timer:-}" ] && kill "$timer" 2>/dev/null; then wait "$timer"; fi
exit $status
