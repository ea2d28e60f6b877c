// Finds a cluster's API, and a way in, where kubectl would.
//
// That is the files of KUBECONFIG, else ~/.kube/config, else the service account of the pod that we run in.
// FLEETPROF_KUBE_CONTEXT names another context than the current one.
#ifndef FLEETPROF_CLIENT_DISCOVERY_KUBECONFIG_H_
#define FLEETPROF_CLIENT_DISCOVERY_KUBECONFIG_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/http/http.h"

namespace fleetprof::client {

struct ClusterAccess {
  std::string server;  // A URL, with no slash at its end.
  std::string default_namespace;
  std::string origin;  // For messages: "context prod", or "this pod's service account".
  HttpOptions http;
  HttpHeaders headers;
};

// May run a credential plug-in. Its answer is kept until it expires, unless `renew` says that it was refused. No error
// holds a secret.
absl::StatusOr<ClusterAccess> FindCluster(absl::Duration timeout, bool renew = false);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_DISCOVERY_KUBECONFIG_H_
