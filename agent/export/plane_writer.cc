#include "agent/export/plane_writer.h"

#include <utility>

#include "agent/export/lanes.h"

namespace fleetprof::agent {
namespace {

// Above every thread's and stream's id. XProf's viewer tells lines apart by the low 32 bits of their ids.
constexpr int64_t kFirstSideLineId = 1 << 30;

}  // namespace

uint64_t LineSink::Name(NameUse use, std::string_view text) {
  if (const uint64_t id = growing_names_ != nullptr ? growing_names_->Add(use, text) : names_.Find(use, text))
    return id;
  if (out_ == nullptr) spilt_bytes_ += EncodeName(use, next_spilt_id_, text).size();
  if (out_ != nullptr && write_spilt_) out_->Append(EncodeName(use, next_spilt_id_, text));
  return next_spilt_id_++;
}

void LineSink::EndElsewhere(uint32_t lane, size_t size) {
  if (out_ == nullptr) {
    lane_bytes_.resize(lane + 1);
    lane_bytes_[lane] = size;
  } else if (lane > streamed_ && lane - streamed_ - 1 < held_.size()) {
    held_[lane - streamed_ - 1].append(scratch_.get(), size);
  }
}

PlaneWriter::PlaneWriter(std::unique_ptr<Plane> plane, ExportLimits limits)
    : plane_(std::move(plane)), limits_(std::move(limits)), names_(limits_.memory_bytes / 4 / limits_.planes) {
  for (const std::string_view name : plane_->FixedStats()) names_.Add(NameUse::kStat, name);
  LineSink sink(names_, limits_, nullptr);
  sink.growing_names_ = &names_;
  int64_t side_id = kFirstSideLineId;
  tracks_.resize(plane_->TrackCount());
  for (size_t index = 0; index < tracks_.size(); ++index) {
    Track& track = tracks_[index];
    track.first_spilt_id = sink.next_spilt_id_;
    plane_->Walk(index, sink);
    track.lane_bytes = std::exchange(sink.lane_bytes_, {});
    track.spilt_bytes = std::exchange(sink.spilt_bytes_, 0);
    track.first_side_id = side_id;
    for (uint32_t lane = 0; lane < track.lane_bytes.size(); ++lane) {
      body_bytes_ += LineHead(index, lane).size() + track.lane_bytes[lane];
      side_id += lane != Lanes::kMain ? 1 : 0;
    }
    body_bytes_ += track.spilt_bytes;
  }
  body_bytes_ += plane_->Fields().size();
  uint64_t id = 0;
  for (const auto& [use, text] : names_.entries()) body_bytes_ += EncodeName(use, ++id, text).size();
}

std::string PlaneWriter::LineHead(size_t track, uint32_t lane) const {
  const uint64_t event_bytes = tracks_[track].lane_bytes[lane];
  if (event_bytes == 0) return "";
  const Plane::Line line = plane_->LineOf(track, lane);
  const int64_t id = lane == Lanes::kMain ? line.id : tracks_[track].first_side_id + lane - 1;
  const std::string fields = wire::NumberField(wire::kLineId, id) + wire::TextField(wire::kLineName, line.name);
  return wire::FieldHeader(wire::kPlaneLine, fields.size() + event_bytes) + fields;
}

uint32_t PlaneWriter::WriteLanes(size_t track, uint32_t first, LineSink& sink) const {
  Output& out = *sink.out_;
  const std::vector<uint64_t>& lane_bytes = tracks_[track].lane_bytes;
  out.Append(LineHead(track, first));
  if (lane_bytes[first] == 0 || out.TrySkip(lane_bytes[first])) return first + 1;

  uint32_t end = first + 1;
  for (uint64_t held = 0; end < lane_bytes.size() && (held += lane_bytes[end]) <= limits_.memory_bytes / 4; ++end) {
    sink.held_.emplace_back().reserve(lane_bytes[end]);
  }
  sink.streamed_ = first;
  sink.next_spilt_id_ = tracks_[track].first_spilt_id;
  plane_->Walk(track, sink);
  for (uint32_t lane = first + 1; lane < end; ++lane) {
    out.Append(LineHead(track, lane));
    out.Append(sink.held_[lane - first - 1]);
  }
  sink.held_.clear();
  sink.streamed_ = LineSink::kNoLane;
  return end;
}

void PlaneWriter::Write(Output& out) const {
  if (out.TrySkip(bytes())) return;
  out.Append(wire::FieldHeader(wire::kSpacePlane, body_bytes_));
  out.Append(plane_->Fields());
  // Names come first, so that a file that was cut short still has them.
  uint64_t id = 0;
  for (const auto& [use, text] : names_.entries()) out.Append(EncodeName(use, ++id, text));
  LineSink sink(names_, limits_, &out);
  for (size_t track = 0; track < tracks_.size(); ++track) {
    if (tracks_[track].spilt_bytes > 0 && !out.TrySkip(tracks_[track].spilt_bytes)) {
      sink.next_spilt_id_ = tracks_[track].first_spilt_id;
      sink.write_spilt_ = true;
      plane_->Walk(track, sink);
      sink.write_spilt_ = false;
    }
    for (uint32_t lane = 0; lane < tracks_[track].lane_bytes.size();) lane = WriteLanes(track, lane, sink);
  }
}

}  // namespace fleetprof::agent
