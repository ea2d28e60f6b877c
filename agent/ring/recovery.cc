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
constexpr size_t kMostOpenRanges = 32;
constexpr uint64_t kExportBytes = uint64_t{64} << 20;

struct Contents {
  std::unique_ptr<RingHeader> header = std::make_unique<RingHeader>();
  Snapshot snapshot;
  uint64_t torn_chunks = 0;
  uint64_t device_buffers = 0;
  uint64_t file_bytes = 0;

  const RingHeader::State& state() const { return header->states[header->current % 2]; }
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
  in.seekg(chunk::kBytes);
  for (size_t index = 0; index < count; ++index) {
    if (!in.read(*room, chunk::kBytes)) return absl::DataLossError("it cannot be read to its end");
    if (chunk::HeaderOf(*room).committed.load() == 0) continue;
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
  uint32_t rest = ring.header->sources;
  for (trace::SourceReport& source : report.sources) {
    if (rest != 0) source.counts = recording.counts(static_cast<SourceId>(std::countr_zero(rest)));
    rest &= rest - 1;
    if (source.counts.delivered > 0) source.state = trace::SourceState::kRecorded;
    const bool is_whole = !has_overwritten && !has_lost && ring.torn_chunks == 0 && ring.device_buffers == 0;
    if (!is_whole && source.state == trace::SourceState::kRecorded) source.counts.dropped.reset();
  }
  if (has_overwritten) {
    const uint64_t since = std::min(ring.state().overwritten_ticks, recording.snapshot().stop_ticks);
    const absl::Duration whole = absl::Nanoseconds(recording.scale().Length(recording.snapshot().stop_ticks - since));
    report.warnings.push_back(absl::StrCat("The ring is complete for the last ",
                                           absl::FormatDuration(absl::Trunc(whole, absl::Milliseconds(1))),
                                           ". Before that, its busiest threads' events were overwritten."));
  }
  if (has_lost) report.warnings.emplace_back("The process had dropped or rejected some events in this time.");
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

}  // namespace

absl::StatusOr<Recovered> RecoverRing(const std::filesystem::path& file, int64_t last_ns, const trace::RunFolder& run) {
  Contents ring;
  std::error_code error;
  ring.file_bytes = std::filesystem::file_size(file, error);
  std::ifstream in(file, std::ios::binary);
  if (error || !in) return absl::ErrnoToStatus(error ? error.value() : errno, "cannot read it");
  absl::Status status = ReadHeader(in, ring);
  if (status.ok()) status = ReadChunks(in, last_ns, ring);
  if (!status.ok()) return status;
  absl::StatusOr<trace::CaptureReport> report =
      trace::ReportFromJsonText({ring.state().report.data(), ring.state().report_size});
  if (!report.ok()) return absl::DataLossError(absl::StrCat("its header is damaged: ", report.status().message()));

  const Recording recording(ring.snapshot, {ring.header->step_scope.data(), ring.header->step_scope_size});
  report->start_unix_ns = recording.start_unix_ns();
  report->stop_unix_ns = recording.stop_unix_ns();
  report->stop_reason = "crash";
  report->used_bytes = recording.used_bytes();
  report->steps = recording.steps();
  Explain(ring, recording, *report);
  const absl::StatusOr<std::unique_ptr<ExportPlan>> plan =
      PlanExport(recording, {}, *report, {}, {kExportBytes, [] {}});
  status = plan.ok() ? Save(**plan, *report, run) : plan.status();
  if (!status.ok()) return status;
  return Recovered{*std::move(report), OpenRanges(recording)};
}

}  // namespace fleetprof::agent
