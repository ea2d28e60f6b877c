// A trace as bytes: one or more parts, each a whole XSpace, encoded afresh each time that it is read.
//
//   for (uint32_t part = 0; part < plan.part_count(); ++part) plan.Write(part, 0, sink);
//
// The same call always gives the same bytes. Thread-safe.
#ifndef FLEETPROF_AGENT_EXPORT_EXPORT_H_
#define FLEETPROF_AGENT_EXPORT_EXPORT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace fleetprof::agent {

// The fields of a CollectRequest that decide the bytes. proto/agent.proto documents them.
struct ExportOptions {
  static constexpr uint64_t kSmallestPartLimit = uint64_t{1} << 20;
  static constexpr uint64_t kLargestPartLimit = (uint64_t{2} << 30) - (uint64_t{16} << 20);

  int64_t epoch_unix_ns = 0;
  int64_t offset_ns = 0;
  double drift_ppb = 0;
  uint64_t max_part_bytes = 0;
  std::optional<int64_t> error_ns;
  std::map<std::string, std::string> labels;

  bool operator==(const ExportOptions&) const = default;
};

class ExportPlan {
 public:
  // Takes the next piece, which is never empty and at most 1 MiB. An error ends the Write, which returns it.
  using Sink = std::function<absl::Status(std::string_view)>;

  virtual ~ExportPlan() = default;

  virtual uint32_t part_count() const = 0;
  virtual uint64_t part_bytes(uint32_t part) const = 0;

  // Gives the sink the part's bytes from `offset` on. OUT_OF_RANGE if there is no such part or offset.
  virtual absl::Status Write(uint32_t part, uint64_t offset, const Sink& sink) const = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_EXPORT_H_
