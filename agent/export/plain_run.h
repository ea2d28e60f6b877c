// Encodes the commonest events in bulk: scopes with no arguments, which nest and lie wholly in the window.
//
//   plain.Define(word, id, tail);                       // or Exclude(word), for each name record
//   at = plain.Write(segment, at, place, sink);         // stops at the first record of another kind
//
// The bytes are the same as those of wire::EventFields. These loops are most of the time from a stop to a file.
#ifndef FLEETPROF_AGENT_EXPORT_PLAIN_RUN_H_
#define FLEETPROF_AGENT_EXPORT_PLAIN_RUN_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "agent/export/lanes.h"
#include "agent/export/placement.h"
#include "agent/export/plane_writer.h"
#include "agent/recorder/recording.h"

namespace fleetprof::agent {

class PlainRuns {
 public:
  // Where a thread's walk has got to.
  struct Place {
    Lanes& lanes;
    int64_t& last_start;
    int64_t latest_end;  // An event that ends later is left to the caller.
  };

  PlainRuns(const Snapshot& snapshot, const TimeAxis& axis) : snapshot_(snapshot), axis_(axis) {}

  // Events whose name record is at this word of the chunk get this id, and end with these encoded stats.
  void Define(uint32_t word, uint64_t id, std::string_view stats);
  void Exclude(uint32_t word) { names_[word].fixed_bytes = 0; }

  // Takes as many events as come in a row from `at`, up to some hundreds, and returns where it stopped.
  uint32_t Write(const Segment& segment, uint32_t at, Place place, LineSink& sink) const;

 private:
  // An event is | head | offset | duration | tail |, of which the first and last depend only on the name.
  struct Name {
    uint64_t head;
    uint64_t tail;
    uint32_t head_bytes;
    uint32_t fixed_bytes;  // Of both, or 0 for a name that is excluded.
  };

  template <bool kWrites, bool kDrifts>
  size_t Encode(const Segment& segment, uint32_t& at, const Place& place, char* out) const;

  const Snapshot& snapshot_;
  const TimeAxis axis_;
  std::unique_ptr<Name[]> names_ = std::make_unique_for_overwrite<Name[]>(chunk::kWords);
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_PLAIN_RUN_H_
