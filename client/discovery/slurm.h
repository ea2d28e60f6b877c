// Finds the nodes of a Slurm job, by asking the site's own squeue and scontrol.
#ifndef FLEETPROF_CLIENT_DISCOVERY_SLURM_H_
#define FLEETPROF_CLIENT_DISCOVERY_SLURM_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/endpoint.h"

namespace fleetprof::client {

// A job "4711", an array's task "4711_3", a component "4711+1", or a step "4711.0".
bool IsSlurmJob(std::string_view text);

// An endpoint for each node, at the address that Slurm has for it. A host list also works where Slurm is not installed.
absl::StatusOr<std::vector<Endpoint>> ResolveSlurm(const std::string& job_or_hosts, int port, absl::Duration timeout);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_DISCOVERY_SLURM_H_
