#include "hub/runs/retention.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "local/settings.h"

namespace fleetprof::hub {
namespace {

// A run that changed since may have writers yet.
constexpr absl::Duration kSettlingTime = absl::Minutes(10);

}  // namespace

void EnforceRetention(const Retention& retention, Catalog& catalog, Journal& journal, Metrics& metrics) {
  const absl::StatusOr<std::vector<Run>> runs = catalog.List();
  if (!runs.ok()) return journal.Fault("retention", runs.status());
  uint64_t newer_bytes = 0;
  for (const Run& run : *runs) {
    const RunContents& contents = *run.contents;
    if (run.pinned || contents.own_files.empty()) continue;
    uint64_t bytes = 0;
    absl::Time written = absl::InfinitePast();
    for (const client::StoreEntry& file : contents.files) {
      if (!contents.own_files.contains(file.name)) continue;
      bytes += file.bytes;
      written = std::max(written, absl::FromUnixNanos(file.modified_unix_ns));
    }
    const absl::Duration age = absl::Now() - written;
    const bool too_old = retention.age && age > *retention.age;
    const bool too_much = retention.bytes && newer_bytes > 0 && newer_bytes + bytes > *retention.bytes;
    newer_bytes += bytes;
    if ((!too_old && !too_much) || age < kSettlingTime || contents.is_recording) continue;
    if (const absl::Status removed = catalog.Expire(run); !removed.ok()) {
      journal.Fault("retention", removed);
      continue;
    }
    metrics.Add(Metric::kExpiredRuns);
    journal.Record({"retention", "expire", run.name,
                    absl::StrCat(local::FormatSize(bytes), too_old ? ", past --keep-age" : ", past --keep-size")});
  }
}

}  // namespace fleetprof::hub
