// Runs XProf's TraceMe scopes on request, and starts and saves its own sessions. _hosts.py compiles it against the
// headers and libraries in TensorFlow's wheel.
#include <fstream>
#include <memory>
#include <utility>

#include "benchmarks/host.h"
#include "tsl/profiler/lib/profiler_session.h"
#include "tsl/profiler/lib/traceme.h"

namespace {

using fleetprof::benchmarks::Nanos;
using fleetprof::benchmarks::TimeScopes;
using tsl::profiler::TraceMe;

// Prints the nanoseconds from the stop until the file is written, and the number of events in it.
bool Save(tsl::ProfilerSession& session, const std::string& path) {
  const double began = Nanos(CLOCK_MONOTONIC);
  tensorflow::profiler::XSpace space;
  std::ofstream file(path, std::ios::binary);
  if (!session.CollectData(&space).ok() || !space.SerializeToOstream(&file) || !file.flush()) return false;
  const double written = Nanos(CLOCK_MONOTONIC);
  int64_t events = 0;
  for (const auto& plane : space.planes()) {
    for (const auto& line : plane.lines()) events += line.events_size();
  }
  std::cout << written - began << " " << events << "\n";
  return true;
}

}  // namespace

int main() {
  std::unique_ptr<tsl::ProfilerSession> session;
  return fleetprof::benchmarks::TakeOrders([&](const std::string& verb, const std::string& argument) {
    if (verb == "short") {
      TimeScopes(argument, [](int64_t) { const TraceMe scope("schedule"); });
    } else if (verb == "long") {
      TimeScopes(argument, [](int64_t) { const TraceMe scope("BatchScheduler::AdmitNextRequest"); });
    } else if (verb == "arguments") {
      TimeScopes(argument, [](int64_t i) {
        const TraceMe scope(
            [i] { return tsl::profiler::TraceMeEncode("schedule", {{"request", i}, {"phase", "decode"}}); });
      });
    } else if (verb == "start") {
      session = tsl::ProfilerSession::Create(tsl::ProfilerSession::DefaultOptions());
      std::cout << "\n";
      return session->Status().ok();
    } else {
      return verb == "save" && session != nullptr && Save(*std::exchange(session, nullptr), argument);
    }
    return true;
  });
}
