#include "client/discovery/kubernetes.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/discovery/address.h"
#include "client/discovery/json_path.h"
#include "client/discovery/kubeconfig.h"

namespace fleetprof::client {
namespace {

using Json = nlohmann::json;

constexpr const char* kPortAnnotation = "fleetprof/port";
constexpr int kPodsInPage = 500;
constexpr int kAttempts = 3;

absl::StatusOr<std::set<int>> PortsOf(const Json& pod) {
  std::set<int> ports;
  const std::string annotation = TextAt(pod, {"metadata", "annotations", kPortAnnotation});
  for (const std::string_view text : absl::StrSplit(annotation, ',', absl::SkipWhitespace())) {
    ports.insert(ParsePort(absl::StripAsciiWhitespace(text)));
  }
  if (ports.contains(0)) {
    return absl::InvalidArgumentError(absl::StrCat("its annotation ", kPortAnnotation, " is '",
                                                   annotation.substr(0, 80),
                                                   "', and must be a port, or several parted by commas."));
  }
  std::set<int> named;
  std::set<int> listened;
  for (const Json& container : At(pod, {"spec", "containers"})) {
    for (const Json& port : At(container, {"ports"})) {
      if (TextAt(port, {"name"}) == "fleetprof") named.insert(ParsePort(At(port, {"containerPort"}).dump()));
    }
    for (const Json& variable : At(container, {"env"})) {
      const std::string value = TextAt(variable, {"value"});
      if (TextAt(variable, {"name"}) == "FLEETPROF_LISTEN")
        listened.insert(ParsePort(value.substr(value.rfind(':') + 1)));
    }
  }
  for (std::set<int>* choice : {&ports, &named, &listened}) {
    choice->erase(0);
    if (!choice->empty()) return *choice;
  }
  return std::set{kDefaultPort};
}

void AddPod(const Json& pod, std::vector<Endpoint>& endpoints) {
  const std::string name = TextAt(pod, {"metadata", "name"});
  const std::string space = TextAt(pod, {"metadata", "namespace"});
  const std::string alias = absl::StrCat(space, "/", name);
  Labels labels;
  for (const auto& label : At(pod, {"metadata", "labels"}).items()) labels[label.key()] = TextAt(label.value(), {});
  labels["k8s.namespace"] = space;
  labels["k8s.pod"] = name;
  if (const std::string node = TextAt(pod, {"spec", "nodeName"}); !node.empty()) labels["k8s.node"] = node;

  const std::string phase = TextAt(pod, {"status", "phase"});
  const std::string address = TextAt(pod, {"status", "podIP"});
  absl::StatusOr<std::set<int>> ports = PortsOf(pod);
  if (phase != "Running" || address.empty()) {
    ports = absl::UnavailableError(phase != "Running" ? absl::StrCat("the pod is ", phase, ", not Running.")
                                                      : "the pod has no address yet.");
  }
  if (!ports.ok())
    return endpoints.push_back({.name = alias, .alias = alias, .labels = labels, .error = ports.status()});
  for (const int port : *ports) {
    Endpoint& endpoint = endpoints.emplace_back(AddressEndpoint(address, port));
    endpoint.alias = ports->size() > 1 ? absl::StrCat(alias, ":", port) : alias;
    endpoint.labels = labels;
  }
}

absl::Status Explain(const HttpResponse& response, const ClusterAccess& access) {
  std::string cause = TextAt(ParseJson(response.body), {"message"}).substr(0, 600);
  if (cause.empty()) cause = absl::StrCat("HTTP status ", response.status);
  const std::string text =
      absl::StrCat("the cluster at ", access.server, " answered: ", absl::StripSuffix(cause, "."), ".");
  switch (response.status) {
    case 400:
      return absl::InvalidArgumentError(absl::StrCat(text, " Write a selector as for `kubectl get pods -l`."));
    case 401:
      return absl::UnauthenticatedError(absl::StrCat(text, " Renew the login of ", access.origin, "."));
    case 403:
      return absl::PermissionDeniedError(absl::StrCat(text, " Give ", access.origin, " a Role that may list pods."));
    case 410:  // The list has changed too much since its first page.
    case 429:
      return absl::AbortedError(text);
    default:
      return response.status >= 500 ? absl::AbortedError(text) : absl::UnknownError(text);
  }
}

absl::StatusOr<std::vector<Endpoint>> ListPods(const ClusterAccess& access, const std::string& space,
                                               const std::string& selector, absl::Duration timeout) {
  const std::string url = absl::StrCat(access.server, "/api/v1", space == "*" ? "" : "/namespaces/" + UrlEscape(space),
                                       "/pods?limit=", kPodsInPage, "&labelSelector=", UrlEscape(selector),
                                       "&fieldSelector=", UrlEscape("status.phase!=Succeeded,status.phase!=Failed"));
  HttpClient http(access.http);
  HttpRequest request{.url = url, .headers = access.headers, .patience = timeout};
  request.headers.emplace_back("Accept", "application/json");
  std::vector<Endpoint> endpoints;
  for (std::string next;;) {
    request.deadline = absl::Now() + timeout;
    const absl::StatusOr<HttpResponse> response = http.Send(request);
    if (!response.ok()) {
      return absl::Status(response.status().code(),
                          absl::StrCat("cannot ask the cluster of ", access.origin, ": ",
                                       absl::StripSuffix(response.status().message(), "."), "."));
    }
    if (!response->ok()) return Explain(*response, access);
    const Json page = ParseJson(response->body);
    const std::string last = std::exchange(next, TextAt(page, {"metadata", "continue"}));
    if (TextAt(page, {"kind"}) != "PodList" || (!next.empty() && next == last)) {
      return absl::DataLossError(absl::StrCat(access.server, " did not answer as a cluster's API does."));
    }
    for (const Json& pod : At(page, {"items"})) AddPod(pod, endpoints);
    if (next.empty()) return endpoints;
    request.url = absl::StrCat(url, "&continue=", UrlEscape(next));
  }
}

}  // namespace

absl::StatusOr<std::vector<Endpoint>> ResolvePods(const std::string& space, const std::string& selector,
                                                  absl::Duration timeout) {
  bool renew = false;
  for (int attempt = 1;; ++attempt) {
    const absl::StatusOr<ClusterAccess> access = FindCluster(timeout, renew);
    if (!access.ok()) return access.status();
    const std::string& where = space.empty() ? access->default_namespace : space;
    absl::StatusOr<std::vector<Endpoint>> endpoints = ListPods(*access, where, selector, timeout);
    if (endpoints.ok() && endpoints->empty()) {
      return absl::NotFoundError(absl::StrCat("no live pod in ", where == "*" ? "any namespace" : "namespace " + where,
                                              selector.empty() ? "" : " matches " + selector, ", by ", access->origin,
                                              "."));
    }
    renew = absl::IsUnauthenticated(endpoints.status()) && attempt == 1;
    if (renew) continue;
    if (!absl::IsAborted(endpoints.status()) || attempt == kAttempts) return endpoints;
    absl::SleepFor(std::min(absl::Seconds(attempt), timeout / 4));
  }
}

}  // namespace fleetprof::client
