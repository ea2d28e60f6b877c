// Runs scopes of fleetprof's on request. traceme_host.cc runs the same ones with TraceMe.
#include <string>
#include <vector>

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
    } else if (verb == "varied") {
      // As many names, and as long, as fill a summary of a real model.
      std::vector<std::string> names;
      for (char letter = 'A'; letter <= 'Z'; ++letter) names.push_back(std::string(60, '_') + letter);
      TimeScopes(argument, [&](int64_t i) { FLEETPROF_SCOPE(names[i / 1000 % names.size()]); });
    } else {
      return false;
    }
    return true;
  });
}
