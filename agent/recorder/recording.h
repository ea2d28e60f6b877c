// A closed window: its events, sorted into segments and counted.
//
//   const Recording recording(std::move(window), "decode");
//   for (const Segment& segment : recording.segments()) recording.ForEachEvent(segment, [](const RecordedEvent&) {});
//
// It gives the same events each time, though the application goes on to end ranges that were open. Thread-safe.
#ifndef FLEETPROF_AGENT_RECORDER_RECORDING_H_
#define FLEETPROF_AGENT_RECORDER_RECORDING_H_

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <forward_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "agent/recorder/chunk.h"
#include "agent/recorder/clock.h"
#include "agent/recorder/recorder.h"
#include "trace/report.h"

namespace fleetprof::agent {

// A bit for each place in a chunk at which an event can be.
using EventSet = std::bitset<chunk::kBytes / sizeof(chunk::EventRecord)>;

// What one thread wrote to one chunk.
struct Segment {
  char* chunk = nullptr;
  uint16_t begin = 0;  // Of its SegmentRecord.
  uint16_t end = 0;
  uint32_t events = 0;
  uint64_t first_step = 0;  // How many steps the segments before it hold.

  // The ranges that were open when the recording was made, or null for none. The chunk cannot tell: a thread may read
  // the clock before the stop, and store that time long after.
  const EventSet* open = nullptr;

  // An open range's end is greater than any time.
  uint64_t EndOf(char* record) const {
    const bool was_open = open != nullptr && (*open)[static_cast<size_t>(record - chunk) / sizeof(chunk::EventRecord)];
    return was_open ? chunk::EventRecord::kOpen : chunk::EndOf(record).load(std::memory_order_relaxed);
  }

  const chunk::SegmentRecord& record() const { return *reinterpret_cast<const chunk::SegmentRecord*>(chunk + begin); }
  uint32_t first_record() const { return begin + sizeof(chunk::SegmentRecord); }
  std::string_view thread_name() const {
    return {record().thread_name, strnlen(record().thread_name, sizeof record().thread_name)};
  }
};

struct RecordedEvent : chunk::Event {
  const char* name_record;
  EventClass type;
  uint64_t start_ticks;
  uint64_t end_ticks;  // The stop, if it is unfinished.
  bool unfinished;     // Or it began before the window, which only a ring knows of. Either way it is cut.

  std::string_view name() const { return chunk::NameText(name_record); }
};

class Recording {
 public:
  // Closes the window, now or at `stop_ticks`. Ranges called `step_scope` are the steps, if there are any.
  Recording(std::unique_ptr<Window> window, std::string step_scope, std::optional<uint64_t> stop_ticks = std::nullopt);

  // Of copies, which the snapshot owns.
  Recording(Snapshot snapshot, std::string step_scope);

  const Snapshot& snapshot() const { return snapshot_; }
  int64_t start_unix_ns() const { return snapshot_.opened.unix_ns; }
  int64_t stop_unix_ns() const { return start_unix_ns() + scale_.Nanoseconds(snapshot_.stop_ticks); }
  uint64_t used_bytes() const {
    return snapshot_.chunks.size() * uint64_t{chunk::kBytes} + snapshot_.buffers.size() * chunk::kBufferCostBytes;
  }

  // Turns ticks into nanoseconds since the start.
  const TickScale& scale() const { return scale_; }

  const trace::EventCounts& counts(SourceId source) const { return counts_[static_cast<size_t>(source)]; }
  const trace::StepReport& steps() const { return steps_; }
  StepOrigin step_origin() const { return step_origin_; }

  // Whether finished ranges with this name record are the trace's steps.
  bool IsStep(const char* name_record) const {
    return step_origin_ != StepOrigin::kNone && OriginOf(name_record) == step_origin_;
  }

  // A step's place among those of all threads, by its start. Empty in a trace with too many steps to sort within the
  // budget: count from its segment's first_step then.
  std::optional<uint64_t> StepNumber(const RecordedEvent& step) const;

  // Names by thread id, which count before the kernel's. Give them before the recording is shared.
  void NameThreads(std::map<int64_t, std::string> names) { thread_names_.merge(names); }
  const std::map<int64_t, std::string>& thread_names() const { return thread_names_; }

  // Those with events, in order of time.
  const std::vector<Segment>& segments() const { return segments_; }

  // Calls on_name(word, name_record) and on_event(const RecordedEvent&) in the order of recording. Leaves out events
  // outside the window, and the events and names of sources that only another window wanted.
  template <typename OnName, typename OnEvent>
  uint32_t ForEach(const Segment& segment, OnName on_name, OnEvent on_event) const {
    return ForEachIn(segment, segment.first_record(), segment.end, on_name, on_event);
  }

  // The same for the records that begin from `at` and before `until`. Returns where the next begins.
  template <typename OnName, typename OnEvent>
  uint32_t ForEachIn(const Segment& segment, uint32_t at, uint32_t until, OnName on_name, OnEvent on_event) const {
    const uint64_t base = segment.record().base_ticks;
    const uint64_t stop = snapshot_.stop_ticks;
    return chunk::ForEachRecord(
        segment.chunk, at, until,
        [&](uint32_t word, const char* record) {
          const EventClass type = chunk::Load<chunk::NameRecord>(record).event_class;
          if (type.kind == EventKind::kKey || (snapshot_.sources & Bit(type.source)) != 0) on_name(word, record);
        },
        [&](const chunk::Event& event) {
          const char* const name_record = segment.chunk + event.name_word() * 8;
          // A local copy would be stored in bytes and loaded wider, which stalls the processor.
          const EventClass& type = reinterpret_cast<const chunk::NameRecord*>(name_record)->event_class;
          const uint64_t start = base + event.ticks_since_base();
          if (start > stop || (snapshot_.sources & Bit(type.source)) == 0) return;
          const uint64_t end = std::max(start, segment.EndOf(event.record));
          if (end < earliest_end_) return;
          on_event(RecordedEvent{event, name_record, type, start, std::min(end, stop),
                                 end > stop || (start < earliest_end_)});
        });
  }

  template <typename OnEvent>
  void ForEachEvent(const Segment& segment, OnEvent on_event) const {
    ForEach(segment, [](uint32_t, const char*) {}, on_event);
  }

 private:
  struct StepTally;

  StepOrigin OriginOf(const char* name_record) const;
  void Count(Segment& segment, EventSet& open, std::array<StepTally, kStepOriginCount>& tallies);
  uint32_t CountPlainRun(Segment& segment, uint32_t at, const std::array<StepOrigin, chunk::kWords>& origins);
  void NumberSteps();
  void Read();

  std::unique_ptr<Window> window_;
  std::string step_scope_;
  Snapshot snapshot_;
  uint64_t earliest_end_ = 0;  // The start of a ring's window. Any other has no event before its start.
  TickScale scale_;
  std::vector<Segment> segments_;
  std::forward_list<EventSet> open_;  // One for each chunk that had an open range.
  std::map<int64_t, std::string> thread_names_;
  std::array<trace::EventCounts, kSourceCount> counts_;
  trace::StepReport steps_;
  std::vector<std::pair<uint64_t, const char*>> sorted_steps_;  // The start and the record of each.
  StepOrigin step_origin_ = StepOrigin::kNone;
};

// "module", "optimizer", "api" or "scope", as reports spell them.
std::string_view StepOriginName(StepOrigin origin);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RECORDER_RECORDING_H_
