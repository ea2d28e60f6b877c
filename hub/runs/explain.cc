#include "hub/runs/explain.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/watch/finding.h"

namespace fleetprof::hub {

absl::StatusOr<std::vector<trace::Stalls>> StallsOf(const OpenRun& run) {
  absl::StatusOr<std::vector<trace::Stalls>> stalls = run.Gather(&trace::lod::Digest::AllStalls);
  for (size_t place = 0; stalls.ok() && place < stalls->size(); ++place)
    (*stalls)[place].name = run.processes[place].name;
  return stalls;
}

absl::StatusOr<client::IncidentFinding> ExplainRun(Catalog& catalog, RunOpener& opener, const std::string& name,
                                                   const std::stop_token& stop) {
  catalog.NoteChange();
  do {
    const absl::StatusOr<Run> stored = catalog.Get(name);
    if (!stored.ok()) return stored.status();
    const std::shared_ptr<const OpenRun> run = opener.Refresh(*stored, Readiness::kAll, absl::Now() + absl::Seconds(2));
    if (run->readiness != Readiness::kAll) continue;
    const absl::StatusOr<std::vector<trace::Stalls>> stalls = StallsOf(*run);
    if (!stalls.ok()) return stalls.status();
    absl::StatusOr<client::IncidentFinding> finding = client::MakeFinding(*stalls);
    if (finding.ok() && !run->problems.empty())
      absl::StrAppend(&finding->evidence, " Not every process could be compared: see the run's problems.");
    return finding;
  } while (!stop.stop_requested());
  return absl::CancelledError("the hub stopped before the run was indexed");
}

}  // namespace fleetprof::hub
