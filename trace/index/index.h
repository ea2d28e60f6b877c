// A timeline's index, mapped from its file. Opening it reads only its tables of tracks and rows.
//
//   absl::StatusOr<Index> index = Index::Open(path);
//   const TrackRecord& track = index->tracks()[0];
//   index->TreeOf(index->rows(track)[0]).Draw(from, to, pixel, [](const SliceNode& node, uint64_t first) { ... });
//
// Damage to the file may give wrong answers, but nothing is read outside it. Thread-safe, and cheap to copy.
#ifndef FLEETPROF_TRACE_INDEX_INDEX_H_
#define FLEETPROF_TRACE_INDEX_INDEX_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/index/format.h"
#include "trace/index/tree.h"

namespace fleetprof::trace::lod {

// A slice, and where it is drawn.
struct Placed {
  SliceId id;
  const Slice* slice;
  const RowRecord* row;
  const TrackRecord* track;
  uint32_t depth;  // The row's, within the track.
};

class Index {
 public:
  // DATA_LOSS if the file is no whole index of this version. It should then be made again.
  static absl::StatusOr<Index> Open(const std::filesystem::path& path);

  std::span<const ProcessRecord> processes() const { return Get(trailer_->processes); }
  std::span<const TrackRecord> tracks() const { return Get(trailer_->tracks); }
  std::span<const TrackRecord> tracks(const ProcessRecord& process) const {
    return tracks().subspan(process.first_track, process.track_count);
  }
  std::span<const RowRecord> rows(const TrackRecord& track) const {
    return Get(trailer_->rows).subspan(track.first_row, track.row_count);
  }
  std::span<const Slice> slices(const RowRecord& row) const { return Get(row.slices); }
  std::span<const Sample> samples(const TrackRecord& track) const { return Get(track.samples); }
  std::span<const LabelRecord> labels() const { return Get(trailer_->labels); }
  Tree<SliceNode> TreeOf(const RowRecord& row) const { return {Get(row.slices), Get(row.nodes)}; }
  Tree<SampleNode> TreeOf(const TrackRecord& counter) const { return {Get(counter.samples), Get(counter.nodes)}; }

  const LabelRecord& label(uint64_t id) const;
  std::string_view text(uint64_t id) const;
  std::string_view name(const Slice& slice) const { return text(label(slice.label).name); }

  // Of the slice at a position in a row.
  int64_t SelfTime(const RowRecord& row, uint64_t position) const;
  std::optional<int64_t> StepNumber(const RowRecord& row, uint64_t position) const;

  std::optional<Placed> Find(uint64_t id) const;
  Placed Place(const RowRecord& row, uint64_t position) const;

  // Keys and values. Numbers are text too, which keeps all their 64 bits.
  std::vector<std::pair<std::string_view, std::string>> Args(const Slice& slice) const;

  // The arrows that leave or reach the slices from `first` up to, and without, `end`.
  std::span<const Link> Outgoing(SliceId first, SliceId end) const { return Between(trailer_->outgoing, first, end); }
  std::span<const Link> Incoming(SliceId first, SliceId end) const { return Between(trailer_->incoming, first, end); }

 private:
  template <typename T>
  std::span<const T> Get(const Array<T>& array) const {
    return {reinterpret_cast<const T*>(bytes_->data() + array.offset), array.count};
  }
  template <typename T>
  bool Holds(const Array<T>& array) const;
  bool IsSound() const;
  std::span<const Link> Between(const Array<Link>& links, SliceId first, SliceId end) const;

  std::shared_ptr<const std::string_view> bytes_;
  const Trailer* trailer_ = nullptr;
};

}  // namespace fleetprof::trace::lod

#endif  // FLEETPROF_TRACE_INDEX_INDEX_H_
