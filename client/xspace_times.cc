#include "client/xspace_times.h"

#include "absl/functional/function_ref.h"
#include "trace/model/wire.h"
#include "trace/xplane_names.h"

namespace fleetprof::client {
namespace {

namespace wire = trace::wire;
namespace xplane = trace::xplane;

// Field numbers of proto/xplane.proto.
constexpr int kSpacePlane = 1;
constexpr int kPlaneName = 2, kPlaneLine = 3, kPlaneStatName = 5, kPlaneStat = 6;
constexpr int kLineTimestamp = 3;
constexpr int kStatId = 1, kStatUint = 3;
constexpr int kEntryKey = 1, kEntryValue = 2, kMetadataName = 2;

uint64_t Number(std::string_view message, int field) {
  uint64_t number = 0;
  for (wire::Reader reader(message); reader.Next();) {
    if (reader.Is(field, wire::kVarint)) number = reader.number();
  }
  return number;
}

std::string_view Bytes(std::string_view message, int field) {
  std::string_view bytes;
  for (wire::Reader reader(message); reader.Next();) {
    if (reader.Is(field, wire::kBytes)) bytes = reader.bytes();
  }
  return bytes;
}

// Which of the two times a stat of a plane is, if any.
int64_t XSpaceTimes::* TimeOf(std::string_view plane, std::string_view stat) {
  if (Bytes(plane, kPlaneName) != xplane::kEnvironmentPlane) return nullptr;
  for (wire::Reader reader(plane); reader.Next();) {
    if (!reader.Is(kPlaneStatName, wire::kBytes) || Number(reader.bytes(), kEntryKey) != Number(stat, kStatId))
      continue;
    const std::string_view name = Bytes(Bytes(reader.bytes(), kEntryValue), kMetadataName);
    if (name == xplane::kProfileStartTime) return &XSpaceTimes::start_unix_ns;
    if (name == xplane::kProfileStopTime) return &XSpaceTimes::stop_unix_ns;
  }
  return nullptr;
}

// Copies a message's fields, but for those that `replace` writes itself. False if the message is malformed.
bool Rewrite(std::string_view message, std::string& out, absl::FunctionRef<bool(const wire::Reader&)> replace) {
  wire::Reader reader(message);
  for (const char* field = reader.position(); reader.Next(); field = reader.position()) {
    if (!replace(reader)) out.append(field, reader.position());
  }
  return reader.ok();
}

bool MovePlane(std::string_view plane, const XSpaceTimes& times, int64_t shift_ns, std::string& out) {
  bool whole = true;
  const auto replace = [&](const wire::Reader& field) {
    std::string message;
    if (field.Is(kPlaneLine, wire::kBytes)) {
      wire::PutNumber(message, kLineTimestamp, Number(field.bytes(), kLineTimestamp) + shift_ns);
      whole &= Rewrite(field.bytes(), message, [](const auto& old) { return old.Is(kLineTimestamp, wire::kVarint); });
      wire::PutBytes(out, kPlaneLine, message);
      return true;
    }
    const auto time = field.Is(kPlaneStat, wire::kBytes) ? TimeOf(plane, field.bytes()) : nullptr;
    if (time == nullptr) return false;
    wire::PutNumber(message, kStatId, Number(field.bytes(), kStatId));
    wire::PutNumber(message, kStatUint, times.*time);
    wire::PutBytes(out, kPlaneStat, message);
    return true;
  };
  return Rewrite(plane, out, replace) && whole;
}

}  // namespace

std::optional<XSpaceTimes> ReadXSpaceTimes(std::string_view xspace) {
  XSpaceTimes times;
  for (wire::Reader space(xspace); space.Next();) {
    if (!space.Is(kSpacePlane, wire::kBytes)) continue;
    for (wire::Reader plane(space.bytes()); plane.Next();) {
      const auto time = plane.Is(kPlaneStat, wire::kBytes) ? TimeOf(space.bytes(), plane.bytes()) : nullptr;
      if (time != nullptr) times.*time = static_cast<int64_t>(Number(plane.bytes(), kStatUint));
    }
  }
  if (times.start_unix_ns <= 0 || times.stop_unix_ns < times.start_unix_ns) return std::nullopt;
  return times;
}

std::optional<std::string> MoveXSpace(std::string_view xspace, const XSpaceTimes& times, int64_t shift_ns) {
  std::string moved;
  bool whole = true;
  const auto replace = [&](const wire::Reader& field) {
    if (!field.Is(kSpacePlane, wire::kBytes)) return false;
    std::string plane;
    whole &= MovePlane(field.bytes(), times, shift_ns, plane);
    wire::PutBytes(moved, kSpacePlane, plane);
    return true;
  };
  if (!Rewrite(xspace, moved, replace) || !whole) return std::nullopt;
  return moved;
}

}  // namespace fleetprof::client
