#include "trace/index/index.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "trace/index/mapped_file.h"
#include "trace/model/json_text.h"
#include "trace/model/process_builder.h"

namespace fleetprof::trace::lod {

namespace {

// As ProcessBuilder leaves them.
bool HasSoundTimes(const ProcessRecord& process) {
  return process.epoch_unix_ns >= 0 && process.epoch_unix_ns <= kMaxTime && process.begin >= -kMaxTime &&
         process.begin <= process.work_begin && process.work_begin <= process.end && process.end <= 2 * kMaxTime &&
         process.end - kMaxTime <= process.begin;
}

// Whether the owners' ranges follow one another, cover the items, and are those that the items name.
template <typename Owner, typename Count, typename Item>
bool AreSharedOut(std::span<const Owner> owners, uint32_t Owner::* first, Count Owner::* count,
                  std::span<const Item> items, uint32_t Item::* owner) {
  uint64_t next = 0;
  for (size_t place = 0; place < owners.size(); ++place) {
    if (owners[place].*first != next) return false;
    for (const Item& item : items.subspan(next, owners[place].*count)) {
      if (item.*owner != place) return false;
    }
    next += owners[place].*count;
  }
  return next == items.size();
}

}  // namespace

absl::StatusOr<Index> Index::Open(const std::filesystem::path& path) {
  absl::StatusOr<std::shared_ptr<const std::string_view>> bytes = MapFile(path);
  if (!bytes.ok()) return bytes.status();
  Index index;
  index.bytes_ = *std::move(bytes);
  if (const size_t size = index.bytes_->size(); size >= sizeof(Trailer) && size % alignof(Trailer) == 0) {
    index.trailer_ = reinterpret_cast<const Trailer*>(index.bytes_->data() + size - sizeof(Trailer));
    if (index.IsSound()) return index;
  }
  return absl::DataLossError(absl::StrCat(path.native(), " is no whole index of version ", kVersion));
}

template <typename T>
bool Index::Holds(const Array<T>& array) const {
  return array.offset % alignof(T) == 0 && array.offset <= bytes_->size() &&
         array.count <= (bytes_->size() - array.offset) / sizeof(T);
}

bool Index::IsSound() const {
  const Trailer& all = *trailer_;
  if (all.magic != kMagic || all.version != kVersion || !Holds(all.processes) || !Holds(all.tracks) ||
      !Holds(all.rows) || !Holds(all.labels) || !Holds(all.string_ends) || !Holds(all.strings) || !Holds(all.args) ||
      !Holds(all.outgoing) || !Holds(all.incoming)) {
    return false;
  }
  const auto sound_process = [&](const ProcessRecord& process) {
    return process.track_count <= all.tracks.count && process.first_track <= all.tracks.count - process.track_count;
  };
  const auto sound_track = [&](const TrackRecord& track) {
    return track.process < all.processes.count && track.style <= TrackStyle::kCounter &&
           uint64_t{track.first_row} + track.row_count <= all.rows.count && Holds(track.samples) &&
           Holds(track.nodes) && track.nodes.count == NodeCount(track.samples.count);
  };
  const auto sound_row = [&](const RowRecord& row) {
    return row.track < all.tracks.count && Holds(row.slices) && Holds(row.nodes) && Holds(row.extras) &&
           row.nodes.count == NodeCount(row.slices.count);
  };
  return std::ranges::all_of(processes(), sound_process) && std::ranges::all_of(processes(), HasSoundTimes) &&
         std::ranges::all_of(tracks(), sound_track) && std::ranges::all_of(Get(all.rows), sound_row) &&
         AreSharedOut(processes(), &ProcessRecord::first_track, &ProcessRecord::track_count, tracks(),
                      &TrackRecord::process) &&
         AreSharedOut(tracks(), &TrackRecord::first_row, &TrackRecord::row_count, Get(all.rows), &RowRecord::track);
}

const LabelRecord& Index::label(uint64_t id) const {
  static constexpr LabelRecord kUnknown{};
  return id < labels().size() && labels()[id].kind <= Kind::kCounter ? labels()[id] : kUnknown;
}

std::string_view Index::text(uint64_t id) const {
  const std::span<const uint64_t> ends = Get(trailer_->string_ends);
  if (id >= ends.size()) return {};
  const uint64_t begin = id == 0 ? 0 : ends[id - 1];
  if (begin > ends[id] || ends[id] > trailer_->strings.count) return {};
  return {Get(trailer_->strings).data() + begin, ends[id] - begin};
}

int64_t Index::SelfTime(const RowRecord& row, uint64_t position) const {
  const bool stored = position < row.extras.count && tracks()[row.track].style != TrackStyle::kSteps;
  return stored ? Get(row.extras)[position] : slices(row)[position].duration;
}

std::optional<int64_t> Index::StepNumber(const RowRecord& row, uint64_t position) const {
  const bool stored = position < row.extras.count && tracks()[row.track].style == TrackStyle::kSteps;
  if (!stored || Get(row.extras)[position] == kNoNumber) return std::nullopt;
  return Get(row.extras)[position];
}

Placed Index::Place(const RowRecord& row, uint64_t position) const {
  const TrackRecord& track = tracks()[row.track];
  return {static_cast<SliceId>(row.first_slice + position), &slices(row)[position], &row, &track,
          static_cast<uint32_t>(&row - rows(track).data())};
}

std::optional<Placed> Index::Find(uint64_t id) const {
  const std::span<const RowRecord> all = Get(trailer_->rows);
  const auto after = std::ranges::upper_bound(all, id, {}, &RowRecord::first_slice);
  if (after == all.begin() || id - after[-1].first_slice >= after[-1].slices.count) return std::nullopt;
  return Place(after[-1], id - after[-1].first_slice);
}

std::vector<std::pair<std::string_view, std::string>> Index::Args(const Slice& slice) const {
  std::vector<Arg> args;
  const std::span<const char> encoded = Get(trailer_->args);
  if (slice.args < encoded.size()) DecodeArgs({encoded.data() + slice.args, encoded.size() - slice.args}, args);
  std::vector<std::pair<std::string_view, std::string>> pairs;
  for (const Arg& arg : args) {
    std::string& value = pairs.emplace_back(text(arg.key), "").second;
    if (arg.type == Arg::kInt) {
      value = absl::StrCat(static_cast<int64_t>(arg.bits));
    } else if (arg.type == Arg::kUint) {
      value = absl::StrCat(arg.bits);
    } else if (arg.type == Arg::kDouble) {
      AppendJsonDouble(value, std::bit_cast<double>(arg.bits));
    } else {
      value = text(arg.bits);
    }
  }
  return pairs;
}

std::span<const Link> Index::Between(const Array<Link>& links, SliceId first, SliceId end) const {
  const std::span<const Link> all = Get(links);
  const auto begin = std::ranges::lower_bound(all, first, {}, &Link::slice);
  return {begin, std::ranges::lower_bound(begin, all.end(), end, {}, &Link::slice)};
}

}  // namespace fleetprof::trace::lod
