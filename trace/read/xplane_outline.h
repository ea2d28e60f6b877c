// The first of two passes over an XSpace: everything but the events.
//
// A plane's names may follow its lines, and a line's name its events, so events can be understood only afterwards.
#ifndef FLEETPROF_TRACE_READ_XPLANE_OUTLINE_H_
#define FLEETPROF_TRACE_READ_XPLANE_OUTLINE_H_

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "trace/model/wire.h"
#include "trace/read/input.h"
#include "trace/read/options.h"

namespace fleetprof::trace {

// Reads the fields of messages that are too large to hold, straight from a file.
class FieldStream {
 public:
  static constexpr uint64_t kWholeFile = std::numeric_limits<uint64_t>::max();

  explicit FieldStream(Input& input) : input_(input) {}

  // Moves to the next field of the message that ends at offset `end`, past whatever is unread of the present field.
  // False at the message's end, at the file's, and at a fault.
  bool Next(uint64_t end);

  bool Is(int field, wire::Type type) const { return tag_ == wire::Tag(field, type); }
  int64_t number() const { return static_cast<int64_t>(value_); }
  uint64_t field_offset() const { return field_offset_; }

  // For a field of bytes, either of these. Enter returns the message's end. Bytes are valid until Next.
  uint64_t Enter() { return input_.offset() + std::exchange(unread_, 0); }
  std::optional<std::string_view> Bytes();

  // Ends the reading with a fault in the present field.
  bool Fail(const absl::Status& cause);
  bool Malformed(std::string_view what);

  // Whether the file ended in the middle of a field.
  bool cut_short() const { return cut_short_; }
  const absl::Status& status() const { return status_; }

 private:
  bool CutShort();

  Input& input_;
  uint64_t tag_ = 0;
  uint64_t value_ = 0;
  uint64_t unread_ = 0;
  uint64_t field_offset_ = 0;
  bool stopped_ = false;
  bool cut_short_ = false;
  absl::Status status_;
};

struct XPlaneOutline {
  struct Line {
    int64_t id = 0;
    int64_t timestamp_ns = 0;
    std::string name;
    uint64_t begin = 0;  // Offsets of its fields.
    uint64_t end = 0;
  };
  struct EventType {
    std::string name;
    std::string display_name;
    std::vector<std::string> stats;  // Encoded.
  };
  struct Plane {
    std::string name;
    std::vector<Line> lines;  // Those that have events.
    absl::flat_hash_map<uint64_t, EventType> event_types;
    absl::flat_hash_map<uint64_t, std::string> stat_names;
    std::vector<std::string> stats;  // Encoded.
  };

  std::vector<Plane> planes;
  std::vector<std::string> warnings;  // And errors.
  std::string host;
  uint64_t events = 0;
  bool cut_short = false;
};

absl::StatusOr<XPlaneOutline> ReadOutline(Input& input, const ReadOptions& options);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_XPLANE_OUTLINE_H_
