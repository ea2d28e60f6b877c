// Builds one XPlane in Protobuf's wire format.
//
//   PlaneEncoder plane(0, "/host:CPU");
//   const size_t line = plane.AddLine(7, "main");
//   const uint64_t type = plane.AddEventType("copy");
//   plane.AddStat("size", int64_t{3});
//   plane.AddEvent(line, type, start_ns, duration_ns);
//   std::move(plane).Finish(file);
#ifndef FLEETPROF_TRACE_CONVERT_PLANE_ENCODER_H_
#define FLEETPROF_TRACE_CONVERT_PLANE_ENCODER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "trace/convert/output_file.h"

namespace fleetprof::trace {

class PlaneEncoder {
 public:
  PlaneEncoder(int64_t id, std::string_view name);

  // A stat goes to whichever of the three calls below comes next.
  void AddStat(std::string_view key, int64_t value);
  void AddStat(std::string_view key, uint64_t value);
  void AddStat(std::string_view key, double value);
  void AddStat(std::string_view key, std::string_view value);

  uint64_t AddEventType(std::string_view name);
  void AddEvent(size_t line, uint64_t type, int64_t start_ns, int64_t duration_ns);
  void AddPlaneStats();

  // Returns the line's index.
  size_t AddLine(int64_t id, std::string_view name);

  // At least as many bytes as Finish will write.
  uint64_t size() const { return head_.size() + line_bytes_ + 16 * (lines_.size() + 1); }

  // Writes the plane as a field of an XSpace.
  void Finish(OutputFile& file) &&;

 private:
  uint64_t StatType(std::string_view name);
  void AddEntry(int field, uint64_t id, std::string_view name, std::string_view stats);
  void BeginStat(std::string_view key);
  void EndStat();
  void MoveStats(std::string& out, int field);

  std::string head_;  // All but the lines.
  std::vector<std::string> lines_;
  uint64_t line_bytes_ = 0;
  absl::flat_hash_map<std::string, uint64_t> stat_types_;
  uint64_t event_types_ = 0;
  std::string stats_, event_;
  std::vector<size_t> stat_ends_;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_CONVERT_PLANE_ENCODER_H_
