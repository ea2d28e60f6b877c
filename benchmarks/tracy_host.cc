// Runs Tracy's zones on request. _tracy.py compiles it against Tracy's package.
#include <string>

#include "benchmarks/host.h"
#include "common/TracyProtocol.hpp"
#include "tracy/Tracy.hpp"

int main() {
  using fleetprof::benchmarks::TimeScopes;
  return fleetprof::benchmarks::TakeOrders([](const std::string& verb, const std::string& argument) {
    if (verb == "short") {
      TimeScopes(argument, [](int64_t) { ZoneScopedN("schedule"); });
    } else if (verb == "long") {
      TimeScopes(argument, [](int64_t) { ZoneScopedN("BatchScheduler::AdmitNextRequest"); });
    } else if (verb == "arguments") {
      // Tracy's arguments have no keys.
      TimeScopes(argument, [](int64_t i) {
        ZoneScopedN("schedule");
        ZoneValue(i);
        ZoneText("decode", 6);
      });
    } else if (verb == "protocol") {
      std::cout << tracy::ProtocolVersion << "\n";
    } else {
      return false;
    }
    return true;
  });
}
