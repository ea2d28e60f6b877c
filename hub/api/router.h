// What a part of the API needs in order to describe its calls and answer them.
//
//   routes.push_back({"GET", "api/runs/*/flame", Role::kViewer, [&](Call& call) -> Answer {
//     const int64_t process = call.Number("process", 0, count - 1);
//     if (!call.status.ok()) return call.status;
//     return Reply(Flame(call.names[0], process));
//   }});
#ifndef FLEETPROF_HUB_API_ROUTER_H_
#define FLEETPROF_HUB_API_ROUTER_H_

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "hub/access.h"
#include "hub/http/fields.h"
#include "hub/http/json.h"
#include "hub/http/message.h"
#include "hub/metrics.h"

namespace fleetprof::hub {

struct Call {
  bool Has(std::string_view parameter) const { return !request.Parameter(parameter).empty(); }

  // A whole number of the query, which is required unless it has a fallback. A bad one sets `status`, and gives
  // `least`.
  int64_t Number(std::string_view parameter, int64_t least, int64_t most, std::optional<int64_t> fallback = {});

  // The body, which must be a JSON object of a few megabytes at most.
  Fields Body() const;

  const Request& request;
  User user;
  std::vector<std::string> names;  // What the pattern's stars stand for.
  absl::Status status;
};

using Answer = absl::StatusOr<Response>;

struct Route {
  std::string_view method;
  std::string_view pattern;
  Role role;  // The least that may call it.
  std::function<Answer(Call&)> answer;
};
using Routes = std::vector<Route>;

inline Response Reply(Json json) { return {.body = std::move(json).text()}; }

// Makes browsers save the response under this name.
void MakeAttachment(Response& response, std::string_view file_name);

// Guards the request, and has its route answer. An error becomes {"error": MESSAGE} with a fitting status.
Response Dispatch(const Routes& routes, const AccessRules& rules, Metrics& metrics, const Request& request);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_API_ROUTER_H_
