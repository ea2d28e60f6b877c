#include "trace/index/writer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "trace/analysis/steps.h"
#include "trace/index/format.h"
#include "trace/index/rows.h"
#include "trace/index/tree.h"

namespace fleetprof::trace::lod {
namespace {

// Appends arrays, each aligned for any record. A failure is kept by the file, and Flush returns it.
class ArrayWriter {
 public:
  explicit ArrayWriter(DraftFile& file) : file_(file) {}

  template <typename T>
  Array<T> Begin(uint64_t count) {
    Append(std::string_view("\0\0\0\0\0\0\0", -(file_.size() + used_) % 8));
    return {file_.size() + used_, count};
  }
  template <typename T>
  void Add(const T& item) {
    Append({reinterpret_cast<const char*>(&item), sizeof item});
  }
  template <typename Items, typename T = std::ranges::range_value_t<Items>>
  Array<T> Write(const Items& items) {
    const Array<T> array = Begin<T>(items.size());
    Append({reinterpret_cast<const char*>(std::ranges::data(items)), items.size() * sizeof(T)});
    return array;
  }
  void Append(std::string_view bytes) {
    if (used_ + bytes.size() > buffer_.size()) Flush().IgnoreError();
    if (bytes.size() > buffer_.size()) return file_.Append(bytes).IgnoreError();
    std::ranges::copy(bytes, buffer_.data() + used_);
    used_ += bytes.size();
  }
  absl::Status Flush() { return file_.Append({buffer_.data(), std::exchange(used_, 0)}); }

 private:
  DraftFile& file_;
  std::vector<char> buffer_ = std::vector<char>(size_t{256} << 10);
  size_t used_ = 0;
};

TrackStyle StyleOf(const Track& track) {
  switch (track.kind) {
    case TrackKind::kThread:
      return TrackStyle::kThread;
    case TrackKind::kAsync:
      return TrackStyle::kAsync;
    case TrackKind::kStream:
      return TrackStyle::kStream;
    case TrackKind::kMarkers:
      return TrackStyle::kMarkers;
    case TrackKind::kCounters:
      break;
  }
  return TrackStyle::kCounter;
}

// By style and device, and the busiest thread first.
std::vector<uint32_t> ShowingOrder(const Process& process) {
  std::vector<uint32_t> order(process.tracks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t t) {
    const Track& track = process.tracks[t];
    return std::tuple(StyleOf(track), track.device, track.kind == TrackKind::kThread ? -int64_t{track.size()} : 0);
  });
  return order;
}

Track CopySteps(const Symbols& symbols, const Process& process) {
  Track copies;
  copies.name = "Steps";
  const Steps steps(symbols, process);
  for (const Step& step : steps.all()) {
    const Track& track = process.tracks[step.event.track];
    copies.start.Add(step.start);
    copies.duration.Add(step.duration);
    copies.label.Add(track.label[step.event.index]);
    copies.args.Add(track.args.GetOr(step.event.index));
    copies.id_of.Add(static_cast<uint64_t>(steps.NumberOf(step).value_or(kNoNumber)));
  }
  return copies;
}

class IndexWriter {
 public:
  IndexWriter(const Symbols& symbols, DraftFile& file) : symbols_(symbols), out_(file) {
    for (LabelId id = 0; id < symbols.label_count(); ++id) {
      const Label& label = symbols.label(id);
      labels_.push_back({.name = label.name,
                         .op = label.op,
                         .shape = label.shape,
                         .kind = label.kind,
                         .instant = label.instant,
                         .unfinished = label.unfinished,
                         .longest_duration = -1,
                         .first_start = INT64_MAX,
                         .last_start = INT64_MIN});
    }
  }

  void AddProcess(const Process& process) {
    processes_.push_back({.name = AddString(process.Name()),
                          .host = AddString(process.identity.host),
                          .command = AddString(process.identity.command),
                          .first_track = static_cast<uint32_t>(tracks_.size()),
                          .pid = process.identity.pid,
                          .rank = process.identity.rank.value_or(kNoNumber),
                          .epoch_unix_ns = process.epoch_unix_ns,
                          .work_begin = process.begin,
                          .begin = process.begin,
                          .end = process.end,
                          .events = process.event_count()});
    if (const Track steps = CopySteps(symbols_, process); steps.size() > 0) AddSlices(steps, TrackStyle::kSteps);
    std::vector<Column<SliceId>> ids(process.tracks.size());
    for (const uint32_t t : ShowingOrder(process)) {
      const Track& track = process.tracks[t];
      if (track.kind == TrackKind::kCounters) {
        AddCounters(track);
      } else {
        ids[t] = AddSlices(track, StyleOf(track));
      }
    }
    processes_.back().track_count = tracks_.size() - processes_.back().first_track;
    const auto add_arrow = [&](EventRef from, EventRef to) {
      if (ids[from.track].empty() || ids[to.track].empty()) return;
      links_.Add({ids[from.track][from.index], ids[to.track][to.index]});
    };
    for (const Flow& flow : process.flows) add_arrow(flow.from, flow.to);
    for (uint32_t t = 0; t < process.tracks.size(); ++t) {
      const Column<EventRef>& launches = process.tracks[t].launch;
      for (uint32_t i = 0; i < launches.size(); ++i) {
        if (launches[i]) add_arrow(launches[i], {t, i});
      }
    }
  }

  absl::Status Finish() {
    if (next_slice_ >= kNoEvent || labels_.size() >> kLabelBits || symbols_.encoded_args().size() >> kArgsBits) {
      return absl::ResourceExhaustedError("it has too many events, names or arguments for one index");
    }
    Trailer trailer = {.version = kVersion, .magic = kMagic};
    trailer.outgoing = WriteLinks();
    for (Link& link : links_) std::swap(link.slice, link.other);
    trailer.incoming = WriteLinks();
    WriteStrings(trailer);
    trailer.args = out_.Write(symbols_.encoded_args());
    trailer.labels = out_.Write(labels_);
    trailer.rows = out_.Write(rows_);
    trailer.tracks = out_.Write(tracks_);
    trailer.processes = out_.Write(processes_);
    out_.Write(std::span(&trailer, 1));
    return out_.Flush();
  }

 private:
  StringId AddString(std::string_view text) {
    own_strings_.emplace_back(text);
    return static_cast<StringId>(symbols_.string_count() + own_strings_.size() - 1);
  }

  TrackRecord& AddTrack(const Track& track, TrackStyle style, StringId name, size_t events) {
    return tracks_.emplace_back(TrackRecord{.name = name,
                                            .style = style,
                                            .process = static_cast<uint32_t>(processes_.size() - 1),
                                            .first_row = static_cast<uint32_t>(rows_.size()),
                                            .events = static_cast<uint32_t>(events),
                                            .id = track.id,
                                            .device = track.device.value_or(kNoNumber)});
  }

  // Returns each event's id.
  Column<SliceId> AddSlices(const Track& track, TrackStyle style) {
    TrackRecord& record = AddTrack(track, style, AddString(track.name), track.size());
    Column<uint32_t> ids = AssignRows(track);
    std::vector<uint32_t> row_ends(*std::ranges::max_element(ids) + 1);
    record.row_count = static_cast<uint32_t>(row_ends.size());
    // A counting sort by row.
    for (const uint32_t row : ids) ++row_ends[row];
    std::exclusive_scan(row_ends.begin(), row_ends.end(), row_ends.begin(), uint32_t{0});
    Column<uint32_t> order;
    order.Resize(track.size());
    for (uint32_t i = 0; i < track.size(); ++i) {
      const uint32_t position = row_ends[ids[i]]++;
      order[position] = i;
      ids[i] = static_cast<SliceId>(next_slice_ + position);
    }
    const Column<int64_t> self = track.parent.empty() || record.row_count == 1 ? Column<int64_t>() : SelfTimes(track);
    uint32_t begin = 0;
    for (const uint32_t end : row_ends) {
      AddRow(track, style, {order.begin() + std::exchange(begin, end), order.begin() + end}, self);
    }
    return ids;
  }

  void AddRow(const Track& track, TrackStyle style, std::span<const uint32_t> events, const Column<int64_t>& self) {
    RowRecord row = {.slices = out_.Begin<Slice>(events.size()),
                     .first_slice = static_cast<SliceId>(next_slice_),
                     .track = static_cast<uint32_t>(tracks_.size() - 1)};
    TreeBuilder<SliceNode> tree;
    bool has_children = false;
    for (const uint32_t i : events) {
      const Slice slice = {track.start[i], track.duration[i], track.label[i], track.args.GetOr(i)};
      out_.Add(slice);
      tree.Add(slice);
      has_children |= self.GetOr(i, slice.duration) != slice.duration;
      if (style != TrackStyle::kSteps) Count(slice);
      ++next_slice_;
    }
    row.nodes = out_.Write(std::move(tree).Finish());
    if (has_children || style == TrackStyle::kSteps) {
      row.extras = out_.Begin<int64_t>(events.size());
      for (const uint32_t i : events) out_.Add(has_children ? self[i] : static_cast<int64_t>(track.id_of[i]));
    }
    rows_.push_back(row);
    ProcessRecord& process = processes_.back();
    process.begin = std::min(process.begin, track.start[events.front()]);
    process.end = std::max(process.end, track.end(events.back()));
  }

  void Count(const Slice& slice) {
    LabelRecord& label = labels_[slice.label];
    ++label.count;
    label.first_start = std::min(label.first_start, slice.start);
    label.last_start = std::max(label.last_start, slice.start);
    if (slice.duration <= label.longest_duration) return;
    label.longest_duration = slice.duration;
    label.longest = static_cast<SliceId>(next_slice_);
  }

  // A track for each name.
  void AddCounters(const Track& track) {
    std::map<StringId, Column<Sample>> by_name;
    for (uint32_t i = 0; i < track.size(); ++i) {
      by_name[symbols_.label(track.label[i]).name].Add({track.start[i], track.counter_value(i)});
    }
    for (const auto& [name, samples] : by_name) {
      TreeBuilder<SampleNode> tree;
      for (const Sample& sample : samples) tree.Add(sample);
      TrackRecord& record = AddTrack(track, TrackStyle::kCounter, name, samples.size());
      record.samples = out_.Write(samples);
      record.nodes = out_.Write(std::move(tree).Finish());
    }
  }

  Array<Link> WriteLinks() {
    // They come in long sorted runs, on which a merge is fast.
    if (!std::is_sorted(links_.begin(), links_.end())) std::stable_sort(links_.begin(), links_.end());
    links_.Resize(static_cast<size_t>(std::unique(links_.begin(), links_.end()) - links_.begin()));
    return out_.Write(links_);
  }

  void WriteStrings(Trailer& trailer) {
    std::vector<uint64_t> ends;
    trailer.strings = out_.Begin<char>(0);
    const auto add = [&](std::string_view text) {
      out_.Append(text);
      ends.push_back(trailer.strings.count += text.size());
    };
    for (StringId id = 0; id < symbols_.string_count(); ++id) add(symbols_.text(id));
    for (const std::string& text : own_strings_) add(text);
    trailer.string_ends = out_.Write(ends);
  }

  const Symbols& symbols_;
  ArrayWriter out_;
  uint64_t next_slice_ = 0;
  std::vector<std::string> own_strings_;  // Numbered after the trace's.
  std::vector<ProcessRecord> processes_;
  std::vector<TrackRecord> tracks_;
  std::vector<RowRecord> rows_;
  std::vector<LabelRecord> labels_;
  Column<Link> links_;
};

}  // namespace

absl::Status WriteIndex(const Trace& trace, DraftFile& file) {
  IndexWriter writer(trace.symbols, file);
  for (const Process& process : trace.processes) writer.AddProcess(process);
  return writer.Finish();
}

}  // namespace fleetprof::trace::lod
