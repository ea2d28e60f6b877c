#include "hub/runs/retention.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "local/values.h"

namespace fleetprof::hub {
namespace {

// A run that changed since may have writers yet.
constexpr absl::Duration kSettlingTime = absl::Minutes(10);

// Only its own files count, since XProf adds others to a run that it opens.
struct Candidate {
  const Run* run;
  uint64_t bytes = 0;
  absl::Time written = absl::InfinitePast();
};

std::vector<Candidate> NewestFirst(const std::vector<Run>& runs) {
  std::vector<Candidate> candidates;
  for (const Run& run : runs) {
    if (run.pinned || run.contents->own_files.empty()) continue;
    Candidate& candidate = candidates.emplace_back(Candidate{&run});
    for (const client::StoreEntry& file : run.contents->files) {
      if (!run.contents->own_files.contains(file.name)) continue;
      candidate.bytes += file.bytes;
      candidate.written = std::max(candidate.written, absl::FromUnixNanos(file.modified_unix_ns));
    }
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::written);
  return candidates;
}

}  // namespace

void EnforceRetention(const Retention& retention, Catalog& catalog, Journal& journal, Metrics& metrics) {
  const absl::StatusOr<std::vector<Run>> runs = catalog.List();
  if (!runs.ok()) return journal.Fault("retention", runs.status());
  uint64_t newer_bytes = 0;
  for (const auto& [run, bytes, written] : NewestFirst(*runs)) {
    const absl::Duration age = absl::Now() - written;
    const bool too_old = retention.age && age > *retention.age;
    const bool too_much = retention.bytes && newer_bytes > 0 && newer_bytes + bytes > *retention.bytes;
    newer_bytes += bytes;
    if ((!too_old && !too_much) || age < kSettlingTime || run->contents->is_recording) continue;
    if (const absl::Status removed = catalog.Expire(*run); !removed.ok()) {
      journal.Fault("retention", removed);
      continue;
    }
    metrics.Add(Metric::kExpiredRuns);
    journal.Record({"retention", "expire", run->name,
                    absl::StrCat(local::FormatSize(bytes), too_old ? ", past --keep-age" : ", past --keep-size")});
  }
}

}  // namespace fleetprof::hub
