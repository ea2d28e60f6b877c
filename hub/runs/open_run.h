// A run whose indexes are mapped, with all of its processes on one axis of time.
//
//   absl::StatusOr<std::shared_ptr<const OpenRun>> run = opener.Open(name, Readiness::kTimeline);
//   for (const RunProcess& process : (*run)->processes) Draw(process.index(), process.shift);
#ifndef FLEETPROF_HUB_RUNS_OPEN_RUN_H_
#define FLEETPROF_HUB_RUNS_OPEN_RUN_H_

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hub/runs/catalog.h"
#include "hub/runs/indexer.h"
#include "trace/index/digest.h"
#include "trace/index/index.h"

namespace fleetprof::hub {

enum class Readiness : uint8_t { kNothing, kTimeline, kAll };

struct OpenTrace {
  StoredTrace stored;
  trace::lod::Index index;
  std::optional<trace::lod::Digest> digest;  // With Readiness::kAll.
};

struct RunProcess {
  const trace::lod::Index& index() const { return trace->index; }
  const trace::lod::ProcessRecord& record() const { return index().processes()[place]; }

  const OpenTrace* trace = nullptr;
  size_t place = 0;   // Among the trace's processes.
  std::string name;   // No other process of the run has it, unless they share a file.
  int64_t shift = 0;  // Added to one of its times, it gives the run's, which count from the first event.
};

struct OpenRun {
  // An entry for each process from one part of the digests, such as &Digest::Briefs.
  template <typename Reader>
  auto Gather(Reader read) const -> std::invoke_result_t<Reader, const trace::lod::Digest&> {
    typename std::invoke_result_t<Reader, const trace::lod::Digest&>::value_type all(processes.size());
    for (const OpenTrace& trace : traces) {
      auto part = std::invoke(read, *trace.digest);
      if (!part.ok()) return part;
      for (size_t i = 0; i < processes.size(); ++i) {
        if (processes[i].trace == &trace) all[i] = std::move(part->at(processes[i].place));
      }
    }
    return all;
  }

  std::string name;
  std::shared_ptr<const RunContents> contents;
  Readiness readiness = Readiness::kNothing;
  double progress = 0;
  std::vector<std::string> problems;  // A sentence for each trace that is missing or unreadable.
  // The rest needs Readiness::kTimeline.
  std::list<OpenTrace> traces;
  std::vector<RunProcess> processes;  // In order of rank.
  int64_t origin_unix_ns = 0;
  int64_t duration = 0;
  bool aligned_by_start = false;  // The processes ran at such different times that each was moved to begin at 0.
};

// What is wrong with a run, as far as is known without opening it.
std::vector<std::string> KnownProblems(const RunContents& contents, Indexer& indexer);

// Keeps the last few runs open. Thread-safe.
class RunOpener {
 public:
  RunOpener(Catalog& catalog, Indexer& indexer) : catalog_(catalog), indexer_(indexer) {}

  // Has the run indexed, and waits for `wanted` until the deadline. The result may be less ready than that.
  std::shared_ptr<const OpenRun> Refresh(const Run& run, Readiness wanted, absl::Time deadline);

  // For questions about a run. It does not look at the logdir if the run was refreshed a moment ago. UNAVAILABLE if the
  // run is not ready after some seconds.
  absl::StatusOr<std::shared_ptr<const OpenRun>> Open(std::string_view name, Readiness wanted);

  // Throws away the run's indexes, and what is known of their faults.
  void Discard(const Run& run);

 private:
  struct Recent {
    std::shared_ptr<const OpenRun> run;
    absl::Time checked;
  };

  std::shared_ptr<const OpenRun> Assemble(const Run& run);
  Recent Recall(std::string_view name);

  Catalog& catalog_;
  Indexer& indexer_;
  std::mutex mutex_;
  std::list<Recent> recent_;  // The last used first.
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_RUNS_OPEN_RUN_H_
