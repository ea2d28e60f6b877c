#include "tests/fuzz/recordings.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "agent/export/digest.h"
#include "agent/export/xspace_export.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/traces.h"

namespace fleetprof::fuzz {

using agent::EventKind;
using agent::Role;

std::string SampleChunk(EventKind step_kind, Role step_role) {
  static std::atomic<int64_t> now;
  now = kOpened.ticks;
  agent::Recorder recorder(agent::Clock([] { return now.load(); }));
  std::unique_ptr<agent::Window> window = recorder.Open(0xFFFF, 1 << 20).value();
  const std::array args = {fleetprof_int("n", -1), fleetprof_uint("u", 2), fleetprof_double("d", 0.5),
                           fleetprof_string("s", "text")};
  const auto begin = [&](agent::EventClass type, std::string_view name, size_t count) {
    now += 10'000;
    return recorder.Record(type, name, std::span(args).first(count));
  };
  const auto end = [&](agent::Range range) {
    now += 10'000;
    recorder.End(range);
  };
  begin({}, "open", args.size());
  for (int step = 0; step < 2; ++step) {
    const agent::Range range = begin({.kind = step_kind, .role = step_role}, "step", 1);
    for (const Role role : {Role::kOperator, Role::kCollective}) end(begin({.role = role}, "op", 0));
    end(range);
  }
  end(begin({.kind = EventKind::kAsync}, "request", 0));
  for (const EventKind kind : {EventKind::kInstant, EventKind::kCounter, EventKind::kFlowOut, EventKind::kFlowIn})
    begin({.kind = kind}, "point", 1);
  const agent::Recording recording(std::move(window), "");
  const agent::Snapshot::Chunk& chunk = recording.snapshot().chunks.at(0);
  std::string bytes(chunk.memory, chunk.committed);
  // So that it is the same in every process.
  agent::chunk::Store(&bytes[sizeof(agent::chunk::Header)],
                      agent::chunk::SegmentRecord{.thread_id = kSampleThread,
                                                  .base_ticks = recording.segments().at(0).record().base_ticks,
                                                  .thread_name = "main"});
  return bytes;
}

void CheckExport(const agent::Recording& recording, std::span<const agent::Activity> activities,
                 const trace::CaptureReport& report) {
  uint64_t delivered = 0;
  for (size_t source = 0; source < kSourceCount; ++source)
    delivered += recording.counts(static_cast<SourceId>(source)).delivered;
  for (const agent::Activity& activity : activities) delivered += activity.counts.delivered;
  const auto plan = agent::PlanExport(recording, activities, report, {}, {});
  if (!plan.ok()) return MustNameACause(plan.status());
  std::string bytes;
  MustSucceed((*plan)->Write(0, 0, [&](std::string_view piece) { return bytes += piece, absl::OkStatus(); }));
  FUZZ_CHECK((*plan)->part_count() == 1 && bytes.size() == (*plan)->part_bytes(0));
  trace::Trace trace;
  if (const absl::Status read = ReadAndCheck(bytes, trace); !read.ok())
    return FUZZ_CHECK(read.message().ends_with("add up to more than 126 years"), read.message());
  FUZZ_CHECK(EventCount(trace) == delivered, absl::StrCat(EventCount(trace), " of ", delivered));
  uint64_t calls = 0;
  for (const auto& name : agent::MakeDigest(recording, activities, 1 << 20, [] {}).names) calls += name.calls;
  FUZZ_CHECK(calls <= delivered);
}

}  // namespace fleetprof::fuzz
