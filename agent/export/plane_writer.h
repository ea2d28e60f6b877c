// Streams one XPlane in bounded memory.
//
// Protobuf puts each message's length before it, so the plane is walked once to measure its lines and again to write
// them. A Plane only says how to walk a track; the LineSink that it is given measures, writes or ignores each event.
#ifndef FLEETPROF_AGENT_EXPORT_PLANE_WRITER_H_
#define FLEETPROF_AGENT_EXPORT_PLANE_WRITER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/export/name_table.h"
#include "agent/export/output.h"
#include "agent/export/wire.h"

namespace fleetprof::agent {

struct ExportLimits {
  uint64_t memory_bytes = uint64_t{16} << 20;
  std::function<void()> pace = [] {};  // Called every few thousand events. It may sleep.
  uint64_t planes = 1;                 // How many share the memory for their names.
};

// Takes a track's events:
//
//   char* const body = sink.Begin(lane);
//   sink.End(lane, body, wire::NumberStat(wire::EventFields(body, ...), ...));
class LineSink {
 public:
  // The id of a name whose text outlives the PlaneWriter.
  uint64_t Name(NameUse use, std::string_view text);

  // Where to write an event's fields, which may take nearly Output::kRoom.
  char* Begin(uint32_t lane) {
    return wire::BeginMessage(lane == streamed_ ? out_->cursor() : scratch_.get(), wire::kLineEvent);
  }

  void End(uint32_t lane, char* body, char* end) {
    end = wire::EndMessage(body, end);
    if (lane == streamed_) return out_->Advance(end);
    const auto size = static_cast<size_t>(end - scratch_.get());
    if (lane < lane_bytes_.size()) [[likely]] {
      lane_bytes_[lane] += size;
    } else {
      EndElsewhere(lane, size);
    }
  }

  // For whole events of the main lane, of less than Output::kRoom together. It is null if they need only be measured.
  char* BeginRun() { return streamed_ == 0 ? out_->cursor() : nullptr; }

  void EndRun(size_t bytes) {
    if (streamed_ == 0) return out_->Advance(out_->cursor() + bytes);
    if (out_ != nullptr || bytes == 0) return;
    lane_bytes_.resize(std::max<size_t>(lane_bytes_.size(), 1));
    lane_bytes_[0] += bytes;
  }

  // Call it every few thousand events. False if the rest of the walk is not needed.
  bool Continue() {
    limits_.pace();
    return out_ == nullptr || out_->ok();
  }

 private:
  friend class PlaneWriter;
  static constexpr uint32_t kNoLane = ~0U;

  LineSink(const NameTable& names, const ExportLimits& limits, Output* out)
      : names_(names), limits_(limits), out_(out) {}

  void EndElsewhere(uint32_t lane, size_t size);

  const NameTable& names_;
  const ExportLimits& limits_;
  Output* const out_;  // Null while measuring.
  std::unique_ptr<char[]> scratch_ = std::make_unique_for_overwrite<char[]>(Output::kRoom);

  // While measuring.
  NameTable* growing_names_ = nullptr;
  std::vector<uint64_t> lane_bytes_;
  uint64_t spilt_bytes_ = 0;

  // While writing lines: one lane goes straight out, and those after it wait their turn.
  uint32_t streamed_ = kNoLane;
  std::vector<std::string> held_;

  // A name for which the table has no room is spilt: each time that it is asked for, it gets the next id.
  uint64_t next_spilt_id_ = NameTable::kIdLimit;
  bool write_spilt_ = false;
};

// The content of a plane. A track is a thread or a stream, and has a line for each of its Lanes that is in use.
class Plane {
 public:
  struct Line {
    int64_t id;  // Used for the main lane only. Keep it below 2^30.
    std::string name;
  };

  virtual ~Plane() = default;

  // The plane's own fields: id, name and stats.
  virtual std::string Fields() const = 0;

  // These stats get the ids 1, 2, 3...
  virtual std::span<const std::string_view> FixedStats() const = 0;

  virtual size_t TrackCount() const = 0;
  virtual Line LineOf(size_t track, uint32_t lane) const = 0;

  // Must make the same calls each time.
  virtual void Walk(size_t track, LineSink& sink) const = 0;
};

// Thread-safe once made.
class PlaneWriter {
 public:
  // Measures the plane.
  PlaneWriter(std::unique_ptr<Plane> plane, ExportLimits limits);

  // Of the plane as a field of an XSpace.
  uint64_t bytes() const { return wire::FieldBytes(body_bytes_); }

  void Write(Output& out) const;

 private:
  struct Track {
    std::vector<uint64_t> lane_bytes;  // Of the events alone.
    int64_t first_side_id = 0;
    uint64_t first_spilt_id = 0;
    uint64_t spilt_bytes = 0;
  };

  // All of a line up to its events. Empty if it has none.
  std::string LineHead(size_t track, uint32_t lane) const;

  // Writes lanes from `first` on in one walk, as many as memory allows. Returns the next.
  uint32_t WriteLanes(size_t track, uint32_t first, LineSink& sink) const;

  std::unique_ptr<Plane> plane_;
  ExportLimits limits_;
  NameTable names_;
  std::vector<Track> tracks_;
  uint64_t body_bytes_ = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_PLANE_WRITER_H_
