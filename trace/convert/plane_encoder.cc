#include "trace/convert/plane_encoder.h"

#include <bit>

#include "trace/model/wire.h"
#include "trace/xplane_names.h"

namespace fleetprof::trace {

using wire::PutBytes;
using wire::PutNumber;

// The numbers of the fields are those of proto/xplane.proto.

PlaneEncoder::PlaneEncoder(int64_t id, std::string_view name) {
  PutNumber(head_, 1, id);
  PutBytes(head_, 2, name);
}

void PlaneEncoder::AddEntry(int field, uint64_t id, std::string_view name, std::string_view stats) {
  std::string value, entry;
  PutNumber(value, 1, id);
  PutBytes(value, 2, name);
  value += stats;
  PutNumber(entry, 1, id);
  PutBytes(entry, 2, value);
  PutBytes(head_, field, entry);
}

uint64_t PlaneEncoder::StatType(std::string_view name) {
  const auto [entry, added] = stat_types_.try_emplace(name, stat_types_.size() + 1);
  if (added) AddEntry(5, entry->second, name, "");
  return entry->second;
}

void PlaneEncoder::BeginStat(std::string_view key) { PutNumber(stats_, 1, StatType(key)); }

void PlaneEncoder::EndStat() { stat_ends_.push_back(stats_.size()); }

void PlaneEncoder::AddStat(std::string_view key, int64_t value) {
  BeginStat(key), PutNumber(stats_, 4, value), EndStat();
}

void PlaneEncoder::AddStat(std::string_view key, uint64_t value) {
  BeginStat(key), PutNumber(stats_, 3, value), EndStat();
}

void PlaneEncoder::AddStat(std::string_view key, double value) {
  BeginStat(key), wire::PutFixed64(stats_, 2, std::bit_cast<uint64_t>(value)), EndStat();
}

void PlaneEncoder::AddStat(std::string_view key, std::string_view value) {
  BeginStat(key);
  // A text that is referred to becomes the name of a stat, and XProf acts on the mere presence of some names.
  if (value == xplane::kGroupId) {
    PutBytes(stats_, 5, value);
  } else {
    PutNumber(stats_, 7, StatType(value));
  }
  EndStat();
}

void PlaneEncoder::MoveStats(std::string& out, int field) {
  size_t begin = 0;
  for (const size_t end : stat_ends_) {
    PutBytes(out, field, std::string_view(stats_).substr(begin, end - begin));
    begin = end;
  }
  stats_.clear();
  stat_ends_.clear();
}

uint64_t PlaneEncoder::AddEventType(std::string_view name) {
  std::string stats;
  MoveStats(stats, 5);
  AddEntry(4, ++event_types_, name, stats);
  return event_types_;
}

void PlaneEncoder::AddEvent(size_t line, uint64_t type, int64_t start_ns, int64_t duration_ns) {
  event_.clear();
  PutNumber(event_, 1, type);
  PutNumber(event_, 2, start_ns * 1000);
  PutNumber(event_, 3, duration_ns * 1000);
  MoveStats(event_, 4);
  line_bytes_ -= lines_[line].size();
  PutBytes(lines_[line], 4, event_);
  line_bytes_ += lines_[line].size();
}

void PlaneEncoder::AddPlaneStats() { MoveStats(head_, 6); }

size_t PlaneEncoder::AddLine(int64_t id, std::string_view name) {
  std::string& line = lines_.emplace_back();
  PutNumber(line, 1, id);
  PutBytes(line, 2, name);
  line_bytes_ += line.size();
  return lines_.size() - 1;
}

void PlaneEncoder::Finish(OutputFile& file) && {
  uint64_t size = head_.size();
  for (const std::string& line : lines_) size += 1 + wire::VarintSize(line.size()) + line.size();
  wire::PutHeader(file.buffer(), 1, size);
  file.buffer() += head_;
  for (std::string& line : lines_) {
    constexpr size_t kPiece = size_t{1} << 20;
    wire::PutHeader(file.buffer(), 3, line.size());
    for (size_t at = 0; at < line.size() && file.Drain(); at += kPiece) file.buffer().append(line, at, kPiece);
    std::string().swap(line);
  }
}

}  // namespace fleetprof::trace
