// Runs scopes of fleetprof's on request. traceme_host.cc runs the same ones with TraceMe.
#include "benchmarks/host.h"
#include "fleetprof/fleetprof.h"

int main() {
  using fleetprof::benchmarks::TimeScopes;
  return fleetprof::benchmarks::TakeOrders([](const std::string& verb, const std::string& argument) {
    if (verb == "short") {
      TimeScopes(argument, [](int64_t) { FLEETPROF_SCOPE("schedule"); });
    } else if (verb == "long") {
      TimeScopes(argument, [](int64_t) { FLEETPROF_SCOPE("BatchScheduler::AdmitNextRequest"); });
    } else if (verb == "arguments") {
      TimeScopes(argument, [](int64_t i) { FLEETPROF_SCOPE("schedule", {"request", i}, {"phase", "decode"}); });
    } else {
      return false;
    }
    return true;
  });
}
