// A trace in memory, whichever tool wrote it: processes, their tracks, and a column for each property of an event.
//
//   for (const Process& process : trace.processes) {
//     for (const Track& track : process.tracks) {
//       for (uint32_t i = 0; i < track.size(); ++i) Use(trace.symbols.name(track.label[i]), track.duration[i]);
//     }
//   }
//
// An event takes 24 bytes, or 32 to 36 on a track that has ids, and 8 more where arguments are kept. Times are
// nanoseconds from the process's epoch. Within a process no difference of two times overflows, and no sum of durations.
#ifndef FLEETPROF_TRACE_MODEL_TRACE_H_
#define FLEETPROF_TRACE_MODEL_TRACE_H_

#include <bit>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trace/model/column.h"
#include "trace/model/symbols.h"
#include "trace/report.h"

namespace fleetprof::trace {

inline constexpr uint32_t kNoEvent = std::numeric_limits<uint32_t>::max();

// An event of a process.
struct EventRef {
  uint32_t track = 0;
  uint32_t index = kNoEvent;

  explicit operator bool() const { return index != kNoEvent; }
  auto operator<=>(const EventRef&) const = default;
};

enum class TrackKind : uint8_t {
  kThread,
  kAsync,   // Host ranges that belong to no thread's stack. They never nest.
  kStream,  // A device's queue. Its events may overlap, and never nest.
  kMarkers,
  kCounters,
};

// "thread", "stream" and so on, as JSON and SQL spell them.
std::string_view TrackKindName(TrackKind kind);
std::optional<TrackKind> TrackKindFromName(std::string_view name);

struct TrackInfo {
  TrackKind kind = TrackKind::kThread;
  int64_t id = 0;  // The thread's or the stream's.
  std::string name;
  std::optional<int64_t> device;
};

// Events are in order of start, and the longer first.
struct Track : TrackInfo {
  uint32_t size() const { return static_cast<uint32_t>(start.size()); }
  int64_t end(uint32_t index) const { return start[index] + duration[index]; }
  bool on_host() const { return kind == TrackKind::kThread || kind == TrackKind::kAsync; }

  // The innermost event that has begun at `time` and has not ended, or kNoEvent. For tracks that nest.
  uint32_t EventAt(int64_t time) const;

  std::optional<int64_t> step_number(uint32_t index) const;
  double counter_value(uint32_t index) const { return std::bit_cast<double>(id_of.GetOr(index)); }

  Column<int64_t> start;
  Column<int64_t> duration;
  Column<LabelId> label;
  // The rest may be shorter than the track, or empty. Read them with GetOr.
  Column<uint64_t> id_of;   // A correlation id, a step's number plus one, or a counter's value. 0 is none.
  Column<ArgsId> args;      // See Symbols::ReadArgs.
  Column<uint32_t> parent;  // The innermost event that wholly contains this one, or kNoEvent. Only where events nest.
  Column<EventRef> launch;  // On streams: the host's call that has the same correlation id.
};

// An arrow between two events, other than from a launch to its work.
struct Flow {
  EventRef from;
  EventRef to;
};

struct Device {
  std::string name;  // The product's.
  std::string vendor;
};

struct Process {
  // "rank 3", or else "HOST pid P", or else the file's name.
  std::string Name() const;
  uint64_t event_count() const;

  Identity identity;  // Whatever of it the file tells.
  std::string file;
  std::string format;         // "xplane" or "chrome".
  int64_t epoch_unix_ns = 0;  // Where a file gives no date, the reading of whatever clock it used.
  int64_t begin = 0;          // Of the first event that is no marker.
  int64_t end = 0;            // Of the last.
  std::optional<CaptureReport> report;
  int64_t clock_offset_ns = 0;        // What its events have gained over the report's times, to be on the run's clock.
  std::vector<std::string> warnings;  // The recorder's and the reader's: whatever was lost or guessed.
  std::string steps_inferred_from;    // Empty if the program marked its steps.
  std::map<int64_t, Device> devices;
  std::vector<Track> tracks;
  std::vector<Flow> flows;  // Kept with the arguments.
};

struct Trace {
  Symbols symbols;
  std::vector<Process> processes;
};

// Each event's duration, less the time that its children cover.
Column<int64_t> SelfTimes(const Track& track);

// The operator that launched some device work: the innermost around its launch, or else the one that the file names,
// or else the innermost scope around its launch. 0 if there is none.
StringId LaunchingOperator(const Symbols& symbols, const Process& process, const Track& stream, uint32_t index);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_MODEL_TRACE_H_
