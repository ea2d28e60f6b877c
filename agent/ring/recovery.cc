#include "agent/ring/recovery.h"

#include <algorithm>
#include <bit>
#include <fstream>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/export/xspace_export.h"
#include "agent/ring/check_chunk.h"
#include "agent/ring/copies.h"
#include "agent/session/save.h"
#include "trace/report_json.h"

namespace fleetprof::agent {
namespace {

// The ring's thread may have been starved or stopped for this long before the end.
constexpr int64_t kLongestSilenceNs = int64_t{3600} * 1'000'000'000;
constexpr int64_t kLongestNs = int64_t{30} * 86400 * 1'000'000'000;
constexpr size_t kMostOpenRanges = 32;
constexpr uint64_t kExportBytes = uint64_t{64} << 20;

struct Contents {
  std::unique_ptr<RingHeader> header = std::make_unique<RingHeader>();
  Snapshot snapshot;
  uint64_t torn_chunks = 0;
  uint64_t device_buffers = 0;
  uint64_t file_bytes = 0;
  bool is_spool = false;
  bool has_free_chunk = false;

  const RingHeader::State& state() const { return header->state(); }
};

bool IsPlausible(const Anchor& anchor) {
  constexpr int64_t kMost = int64_t{1} << 62;
  return anchor.ticks < uint64_t{1} << 62 && anchor.monotonic_ns >= 0 && anchor.monotonic_ns < kMost &&
         anchor.unix_ns > 0 && anchor.unix_ns < kMost;
}

absl::Status ReadHeader(std::istream& in, Contents& ring) {
  const RingHeader& header = *ring.header;
  if (!in.read(reinterpret_cast<char*>(ring.header.get()), sizeof header) || header.magic != RingHeader::kMagic)
    return absl::InvalidArgumentError("it is no ring, or its process died while making it");
  if (header.version != RingHeader::kVersion) {
    return absl::FailedPreconditionError(absl::StrCat("it is a ring of version ", header.version,
                                                      ", and this fleetprof reads version ", RingHeader::kVersion,
                                                      ". Use the fleetprof that wrote it"));
  }
  const Anchor& now = ring.state().now;
  const bool is_sound = IsPlausible(header.opened) && IsPlausible(now) && now.ticks > header.opened.ticks &&
                        now.monotonic_ns > header.opened.monotonic_ns &&
                        ring.state().report_size <= ring.state().report.size() &&
                        header.step_scope_size <= header.step_scope.size() && header.sources >> kSourceCount == 0;
  // A tick is a cycle or a nanosecond.
  const double ns_per_tick = is_sound ? static_cast<double>(now.monotonic_ns - header.opened.monotonic_ns) /
                                            static_cast<double>(now.ticks - header.opened.ticks)
                                      : 0;
  return ns_per_tick > 0.01 && ns_per_tick < 100 ? absl::OkStatus() : absl::DataLossError("its header is damaged");
}

absl::Status ReadChunks(std::istream& in, int64_t last_ns, Contents& ring) {
  const Anchor& opened = ring.header->opened;
  const Anchor& heard = ring.state().now;
  const size_t count = ring.file_bytes / chunk::kBytes - (ring.file_bytes >= chunk::kBytes ? 1 : 0);
  absl::StatusOr<char*> room = MakeRoom(ring.snapshot, count);
  if (!room.ok()) return room.status();
  const uint64_t latest = AnchorAtTime(opened, heard, heard.unix_ns + kLongestSilenceNs).ticks;
  uint64_t first = heard.ticks;
  uint64_t last = heard.ticks;
  ring.torn_chunks = ring.file_bytes % chunk::kBytes != 0 ? 1 : 0;
  ring.device_buffers = ring.state().device_buffers;
  in.seekg(chunk::kBytes);
  for (size_t index = 0; index < count; ++index) {
    if (!in.read(*room, chunk::kBytes)) return absl::DataLossError("it cannot be read to its end");
    if (chunk::HeaderOf(*room).committed.load() == 0) {
      ring.has_free_chunk = true;
      continue;
    }
    if (chunk::HeaderOf(*room).format == chunk::kBufferFormat) {
      ++ring.device_buffers;
      continue;
    }
    // A core's counter may be a little behind another's.
    const CheckedChunk checked = CheckChunk(*room, opened.ticks - std::min<uint64_t>(opened.ticks, 1 << 20), latest);
    ring.torn_chunks += checked.is_torn ? 1 : 0;
    if (checked.last_ticks == 0) continue;
    first = std::min(first, checked.first_ticks);
    last = std::max(last, checked.last_ticks);
    AddCopy(ring.snapshot, std::exchange(*room, *room + chunk::kBytes));
  }
  Snapshot& snapshot = ring.snapshot;
  snapshot.sources = static_cast<SourceSet>(ring.header->sources);
  snapshot.closed = AnchorAtTicks(opened, heard, last);
  snapshot.stop_ticks = last;
  snapshot.opened = AnchorAtTicks(opened, heard, first);
  if (snapshot.closed.unix_ns - snapshot.opened.unix_ns > last_ns)
    snapshot.opened = AnchorAtTime(opened, heard, snapshot.closed.unix_ns - last_ns);
  return absl::OkStatus();
}

void Explain(const Contents& ring, const Recording& recording, trace::CaptureReport& report) {
  const uint64_t from = recording.snapshot().opened.ticks;
  const bool has_overwritten = ring.state().overwritten_ticks >= from;
  const bool has_lost = ring.state().lost_ticks >= from;
  const bool was_outrun = ring.is_spool && !ring.has_free_chunk;
  const bool was_behind = ring.header->is_behind != 0;
  const bool has_all =
      !has_overwritten && !has_lost && !was_outrun && !was_behind && ring.torn_chunks == 0 && ring.device_buffers == 0;
  uint32_t rest = ring.header->sources;
  for (trace::SourceReport& source : report.sources) {
    const bool was_shed = !source.counts.dropped;
    if (rest != 0) source.counts = recording.counts(static_cast<SourceId>(std::countr_zero(rest)));
    rest &= rest - 1;
    if (source.counts.delivered > 0) source.state = trace::SourceState::kRecorded;
    if ((!has_all || was_shed) && source.state == trace::SourceState::kRecorded) source.counts.dropped.reset();
  }
  if (has_overwritten) {
    const uint64_t since = std::min(ring.state().overwritten_ticks, recording.snapshot().stop_ticks);
    const absl::Duration whole = absl::Nanoseconds(recording.scale().Length(recording.snapshot().stop_ticks - since));
    report.warnings.push_back(absl::StrCat("The ring is complete for the last ",
                                           absl::FormatDuration(absl::Trunc(whole, absl::Milliseconds(1))),
                                           ". Before that, its busiest threads' events were overwritten."));
  }
  if (was_outrun) {
    report.warnings.emplace_back(
        "The process's last events may be missing: its file had no room left, in its buffer or in the runtime folder.");
  } else if (has_lost) {
    report.warnings.emplace_back("The process had dropped or rejected some events in this time.");
  }
  if (was_behind) {
    report.warnings.emplace_back(
        "Events of the process's last moments may be missing: a capture was recording them, and the ring's file gets "
        "those late.");
  }
  if (ring.torn_chunks > 0) {
    if (!report.sources.empty()) report.sources.front().counts.rejected += ring.torn_chunks;
    report.warnings.push_back(absl::StrCat("Rejected a torn record, and whatever followed it, in ", ring.torn_chunks,
                                           " of the ring's chunks."));
  }
  if (ring.device_buffers > 0) {
    report.warnings.push_back(absl::StrCat("Left out ", ring.device_buffers,
                                           " buffers of devices' records, which only their process could decode."));
  }
}

std::vector<std::string> OpenRanges(const Recording& recording) {
  std::multimap<uint64_t, std::string_view> open;
  for (const Segment& segment : recording.segments()) {
    recording.ForEachEvent(segment, [&](const RecordedEvent& event) {
      if ((chunk::EndOf(event.record).load() & chunk::EventRecord::kOpen) != 0)
        open.emplace(event.start_ticks, event.name());
    });
  }
  std::vector<std::string> names;
  for (auto range = open.begin(); range != open.end() && names.size() < kMostOpenRanges; ++range)
    names.emplace_back(range->second);
  return names;
}

absl::StatusOr<trace::CaptureReport> Open(const std::filesystem::path& file, std::ifstream& in, Contents& ring) {
  std::error_code error;
  ring.file_bytes = std::filesystem::file_size(file, error);
  if (!error) in.open(file, std::ios::binary);
  if (error || !in) return absl::ErrnoToStatus(error ? error.value() : errno, "cannot read it");
  if (absl::Status status = ReadHeader(in, ring); !status.ok()) return status;
  absl::StatusOr<trace::CaptureReport> report =
      trace::ReportFromJsonText({ring.state().report.data(), ring.state().report_size});
  if (!report.ok()) return absl::DataLossError(absl::StrCat("its header is damaged: ", report.status().message()));
  report->start_unix_ns = ring.header->opened.unix_ns;
  report->stop_unix_ns = ring.state().now.unix_ns;
  return report;
}

}  // namespace

absl::StatusOr<trace::CaptureReport> PeekAtRing(const std::filesystem::path& file) {
  Contents ring;
  std::ifstream in;
  return Open(file, in, ring);
}

absl::StatusOr<Recovered> LoadRing(const std::filesystem::path& file, int64_t last_ns) {
  Contents ring;
  std::ifstream in;
  absl::StatusOr<trace::CaptureReport> report = Open(file, in, ring);
  if (!report.ok()) return report.status();
  ring.is_spool = OriginOf(*ring.header).is_spool();
  if (absl::Status status = ReadChunks(in, std::min(last_ns, kLongestNs), ring); !status.ok()) return status;

  auto recording = std::make_unique<Recording>(
      ring.snapshot, std::string(ring.header->step_scope.data(), ring.header->step_scope_size));
  report->start_unix_ns = recording->start_unix_ns();
  report->stop_unix_ns = recording->stop_unix_ns();
  report->stop_reason = "crash";
  report->used_bytes = recording->used_bytes();
  report->steps = recording->steps();
  std::erase_if(report->triggers, [&](const trace::Trigger& old) { return old.end_unix_ns < report->start_unix_ns; });
  Explain(ring, *recording, *report);
  std::vector<std::string> open_ranges = OpenRanges(*recording);
  return Recovered{std::move(recording), *std::move(report), std::move(open_ranges)};
}

absl::StatusOr<Recovered> RecoverRing(const std::filesystem::path& file, int64_t last_ns, const trace::RunFolder& run) {
  absl::StatusOr<Recovered> ring = LoadRing(file, last_ns);
  if (!ring.ok()) return ring;
  const absl::StatusOr<std::unique_ptr<ExportPlan>> plan =
      PlanExport(*ring->recording, {}, ring->report, {}, {kExportBytes, [] {}});
  if (absl::Status status = plan.ok() ? Save(**plan, ring->report, run) : plan.status(); !status.ok()) return status;
  return ring;
}

void RemoveMarker(const RingOrigin& origin, const trace::RunFolder& run) {
  const std::filesystem::path name = std::filesystem::path(origin.marker).filename();
  if (std::error_code ignored; name.extension() == trace::kRecordingMarkerSuffix)
    std::filesystem::remove(run.path() / name, ignored);
}

}  // namespace fleetprof::agent
