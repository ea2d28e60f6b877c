// The records of a timeline's index, as they lie in its file.
//
//   [ slices and nodes of each row ] [ arrows ] [ labels, strings, arguments ] [ rows, tracks, processes ] [ Trailer ]
//
// A track is drawn as rows, and the slices of one row never overlap. Over each row stands a tree in which a node sums
// up kFanout slices, or kFanout nodes of the level below. A picture descends only into nodes that are wider than a
// pixel, so its cost follows the pixels and not the events.
//
// Times count from the process's epoch. An index is a cache for one machine, so numbers are in its own byte order.
#ifndef FLEETPROF_TRACE_INDEX_FORMAT_H_
#define FLEETPROF_TRACE_INDEX_FORMAT_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "trace/model/symbols.h"

namespace fleetprof::trace::lod {

// Raise it when a record changes, and when the readers or the analyses come to other results.
inline constexpr uint64_t kVersion = 3;
inline constexpr std::array<char, 8> kMagic = {'f', 'p', 'r', 'o', 'f', 'l', 'o', 'd'};
inline constexpr uint64_t kFanout = 16;

// Slices are numbered through the whole file, row after row.
using SliceId = uint32_t;

template <typename T>
struct Array {
  uint64_t offset = 0;
  uint64_t count = 0;
};

// Opening an index reads none of its slices, so after damage their times may be anything. These wrap around.
constexpr int64_t Plus(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
constexpr int64_t Minus(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

inline constexpr int kLabelBits = 28;
inline constexpr int kArgsBits = 36;

struct Slice {
  int64_t end() const { return Plus(start, duration); }

  int64_t start;
  int64_t duration;
  uint64_t label : kLabelBits;
  uint64_t args : kArgsBits;
};
static_assert(sizeof(Slice) == 24);

// Neighbouring slices of a row. The longest stands for them all.
struct SliceNode {
  using Leaf = Slice;
  static SliceNode Of(const Slice& slice) {
    return {slice.start, slice.end(), slice.duration, slice.duration, static_cast<LabelId>(slice.label), 1};
  }
  void Absorb(const SliceNode& next) {
    end = next.end;
    busy = Plus(busy, next.busy);
    count += next.count;
    if (next.longest > longest) longest = next.longest, label = next.label;
  }

  int64_t start;
  int64_t end;
  int64_t busy;  // The sum of the durations.
  int64_t longest;
  LabelId label;
  uint32_t count;
};
static_assert(sizeof(SliceNode) == 40);

// A counter has its value until the next sample.
struct Sample {
  int64_t start;
  double value;
};

struct SampleNode {
  using Leaf = Sample;
  static SampleNode Of(const Sample& sample) {
    return {sample.start, sample.start, sample.value, sample.value, sample.value};
  }
  void Absorb(const SampleNode& next) {
    end = next.end;
    min = std::min(min, next.min);
    max = std::max(max, next.max);
    last = next.last;
  }

  int64_t start;
  int64_t end;
  double min;
  double max;
  double last;
};

inline constexpr int64_t kNoNumber = INT64_MIN;

struct RowRecord {
  Array<Slice> slices;
  Array<SliceNode> nodes;  // The lowest level first, and the root last.
  // Each slice's self time, or nothing if none has children. On a track of steps, their numbers.
  Array<int64_t> extras;
  SliceId first_slice;
  uint32_t track;
};

// In the order in which a process's tracks are shown. The slices of kSteps are copies of slices on other tracks.
enum class TrackStyle : uint32_t { kSteps, kStream, kMarkers, kThread, kAsync, kCounter };  // NOLINT(*-enum-size)
inline constexpr std::array<std::string_view, 6> kTrackStyleNames = {"steps",  "stream", "markers",
                                                                     "thread", "async",  "counter"};

struct TrackRecord {
  StringId name;
  TrackStyle style;
  uint32_t process;
  uint32_t first_row;
  uint32_t row_count;
  uint32_t events;
  int64_t id;
  int64_t device;  // Or kNoNumber.
  Array<Sample> samples;
  Array<SampleNode> nodes;
};

struct ProcessRecord {
  StringId name;
  StringId host;
  StringId command;
  uint32_t first_track;
  uint64_t track_count;
  int64_t pid;
  int64_t rank;  // Or kNoNumber.
  int64_t epoch_unix_ns;
  int64_t work_begin;  // Process::begin, from which the analyses count.
  int64_t begin;       // Of anything that is drawn.
  int64_t end;
  uint64_t events;
};

// With figures on the slices that have the label, copies of steps aside.
struct LabelRecord {
  StringId name;
  StringId op;
  StringId shape;
  Kind kind;
  uint8_t instant;
  uint8_t unfinished;
  uint8_t unused;
  uint32_t count;
  SliceId longest;
  int64_t longest_duration;
  int64_t first_start;
  int64_t last_start;
};

// One end of an arrow, and its other end.
struct Link {
  auto operator<=>(const Link&) const = default;

  SliceId slice;
  SliceId other;
};

struct Trailer {
  Array<ProcessRecord> processes;
  Array<TrackRecord> tracks;
  Array<RowRecord> rows;
  Array<LabelRecord> labels;
  Array<uint64_t> string_ends;
  Array<char> strings;
  Array<char> args;      // As Symbols encodes them.
  Array<Link> outgoing;  // Both are sorted.
  Array<Link> incoming;
  uint64_t version;
  std::array<char, 8> magic;
};

}  // namespace fleetprof::trace::lod

#endif  // FLEETPROF_TRACE_INDEX_FORMAT_H_
