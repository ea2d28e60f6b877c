// Decodes the events of one plane of an XSpace.
#ifndef FLEETPROF_TRACE_READ_XPLANE_EVENTS_H_
#define FLEETPROF_TRACE_READ_XPLANE_EVENTS_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "trace/model/process_builder.h"
#include "trace/read/options.h"
#include "trace/read/xplane_outline.h"

namespace fleetprof::trace {

class PlaneDecoder {
 public:
  PlaneDecoder(const XPlaneOutline::Plane& plane, const ReadOptions& options, Symbols& symbols,
               ProcessBuilder& builder);

  // Adds an encoded XEvent to a track.
  absl::Status AddEvent(std::string_view bytes, uint32_t track, int64_t line_start_ns);

  // The plane's own stats.
  std::vector<Arg> PlaneStats();

  uint64_t unnamed_events() const { return unnamed_events_; }
  uint64_t untimed_events() const { return untimed_events_; }

 private:
  // What the stats that we understand say about one event.
  struct Facts {
    uint64_t correlation = 0;
    uint64_t step_number = 0;  // Plus one.
    std::optional<double> value;
    std::optional<uint64_t> producer, consumer;
    uint64_t producer_type = 0, consumer_type = 0;
    StringId framework_op = 0, hlo_op = 0, source_op = 0, stated_op = 0, shape = 0, category = 0;
    std::optional<Kind> kind;
    std::optional<Kind> device_kind;
    bool is_root = false, is_collective = false, unfinished = false, instant = false;
  };
  enum class Meaning : uint8_t;
  struct StatType {
    StringId name = 0;
    Meaning meaning{};
  };
  struct EventType {
    StringId name = 0;
    bool named = false;
    Kind host_kind = Kind::kScope;
    Kind device_kind = Kind::kKernel;
    Facts facts;
    std::vector<Arg> args;
    Label last_label;  // Saves a look-up, since events of a type seldom differ.
    std::optional<LabelId> last_id;
  };

  static Meaning MeaningOf(std::string_view name);
  StatType FindStatType(uint64_t id) {
    return id < first_stat_types_.size() && first_stat_types_[id].name != 0 ? first_stat_types_[id]
                                                                            : LookUpStatType(id);
  }
  StatType LookUpStatType(uint64_t id);
  EventType& FindEventType(uint64_t id);
  EventType MakeEventType(uint64_t id);
  bool ReadStat(std::string_view bytes, bool keep, Facts& facts, std::vector<Arg>& args);
  void Note(Meaning meaning, const Arg& arg, Facts& facts);
  Label MakeLabel(const EventType& type, const Facts& facts, TrackKind track, int64_t duration);

  const XPlaneOutline::Plane& plane_;
  const ReadOptions& options_;
  Symbols& symbols_;
  ProcessBuilder& builder_;
  absl::flat_hash_map<uint64_t, StatType> stat_types_;
  std::array<StatType, 128> first_stat_types_;  // Writers number them from 1, so this saves most look-ups.
  absl::node_hash_map<uint64_t, EventType> event_types_;
  std::vector<Arg> args_;
  uint64_t unnamed_events_ = 0;
  uint64_t untimed_events_ = 0;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_XPLANE_EVENTS_H_
