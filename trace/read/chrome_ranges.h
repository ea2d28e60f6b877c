// Pairs the begin and end events of Chrome's format, in whatever order a file has them.
//
// A begin is put on its track at once, with a duration of kOpen. Pairing gives it its true one.
#ifndef FLEETPROF_TRACE_READ_CHROME_RANGES_H_
#define FLEETPROF_TRACE_READ_CHROME_RANGES_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "trace/model/trace.h"

namespace fleetprof::trace {

inline constexpr int64_t kOpen = -1;

// The "B" and "E" events of one thread, which form a stack.
class StackRanges {
 public:
  void Begin(EventRef event, int64_t time);
  void End(int64_t time, StringId name, ArgsId args);

  // Returns how many ends have no begin.
  uint64_t Pair(std::vector<Track>& tracks, Symbols& symbols);

 private:
  struct Ending {
    int64_t time;
    uint32_t begins_before;  // In the file.
    StringId name;           // May be 0.
  };
  void NoteTime(int64_t time);

  Column<EventRef> begins_;
  Column<Ending> ends_;
  Column<ArgsId> end_args_;
  int64_t last_time_ = std::numeric_limits<int64_t>::min();
  bool in_order_ = true;
};

// Asynchronous events, which are matched by a key.
class KeyedRanges {
 public:
  void Begin(uint64_t key, int64_t time, EventRef event) { edges_.Add({key, time, event, 0}); }
  void End(uint64_t key, int64_t time, ArgsId args) { edges_.Add({key, time, {}, args}); }

  // Returns how many ends have no begin.
  uint64_t Pair(std::vector<Track>& tracks, Symbols& symbols);

 private:
  struct Edge {
    uint64_t key;
    int64_t time;
    EventRef begin;
    ArgsId args;
  };
  Column<Edge> edges_;
};

// Cuts whatever is still open at the last time that the tracks have, and marks it unfinished. Returns how many.
uint64_t CutOpenRanges(std::vector<Track>& tracks, Symbols& symbols);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_CHROME_RANGES_H_
