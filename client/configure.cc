#include "client/configure.h"

#include <algorithm>

#include "client/calls.h"

namespace fleetprof::client {
namespace {

struct Errand {
  const std::vector<Process>& processes;
  std::optional<uint64_t> bytes;
  const SessionOptions& what;
  std::vector<absl::StatusOr<FlightRecorderState>> results;
  size_t next = 0;
};

// Takes one process after another, beside others that do the same.
Task<> Work(Loop& loop, Errand& errand) {
  while (errand.next < errand.processes.size()) {
    const size_t index = errand.next++;
    const Process& process = errand.processes[index];
    if (process.agent) {
      const Calls calls(loop, *process.agent);
      errand.results[index] = co_await calls.Configure(errand.bytes, errand.what);
    } else {
      errand.results[index] = !process.error.ok()
                                  ? process.error
                                  : absl::UnimplementedError("it is XProf's own server, which has no flight recorder");
    }
  }
}

}  // namespace

std::vector<absl::StatusOr<FlightRecorderState>> Configure(const std::vector<Process>& processes,
                                                           std::optional<uint64_t> bytes, const SessionOptions& what,
                                                           const Pace& pace) {
  Errand errand{processes, bytes, what, std::vector<absl::StatusOr<FlightRecorderState>>(processes.size())};
  Loop loop;
  for (size_t worker = 0; worker < std::min<size_t>(pace.parallel, processes.size()); ++worker)
    loop.Spawn(Work(loop, errand));
  loop.Run();
  return std::move(errand.results);
}

}  // namespace fleetprof::client
