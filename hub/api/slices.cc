#include "hub/api/slices.h"

#include <array>
#include <charconv>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "trace/index/queries.h"
#include "trace/model/wording.h"

namespace fleetprof::hub {
namespace {

namespace lod = trace::lod;

constexpr size_t kMostArrows = 200;
constexpr size_t kMostEnclosing = 64;
constexpr size_t kMostTextBytes = 64 << 10;

Json Text(std::string_view text) {
  if (text.size() <= kMostTextBytes) return text;
  return absl::StrCat(text.substr(0, kMostTextBytes), "... (", text.size(), " bytes in all)");
}

Json Locate(const OpenRun& run, size_t place, const lod::Placed& at) {
  const RunProcess& process = run.processes[place];
  const lod::Index& index = process.index();
  return Json::Object({{"process", place},
                       {"id", at.id},
                       {"track", at.track - index.tracks(process.record()).data()},
                       {"depth", at.depth},
                       {"name", Text(index.name(*at.slice))},
                       {"kind", KindName(index.label(at.slice->label).kind)},
                       {"start_ns", lod::Plus(at.slice->start, process.shift)},
                       {"duration_ns", at.slice->duration}});
}

// A picture has some hundred thousand numbers, so they are written with no strings between.
class Picture {
 public:
  explicit Picture(const Frame& frame)
      : from_(frame.from),
        to_(frame.to),
        pixel_((to_ - from_ + frame.pixels - 1) / frame.pixels),
        search_(frame.search) {}

  void AddSlices(const RunProcess& process, const lod::RowRecord& row) {
    const lod::Index& index = process.index();
    const bool has_numbers = index.tracks()[row.track].style == lod::TrackStyle::kSteps;
    std::vector<uint32_t>& names = names_of_labels_[&index];
    names.resize(std::min(index.labels().size(), kLabelsRemembered));
    Json numbers = Json::Array();
    int64_t reach = from_ - process.shift;
    text_ += R"("cells":[)";
    index.TreeOf(row).Draw(reach, to_ - process.shift, pixel_, [&](const lod::SliceNode& node, uint64_t first) {
      const int64_t width = lod::Minus(node.end, node.start);
      const int64_t filled = std::max<int64_t>(node.busy, 0);
      const int64_t busy = filled >= width ? 100 : static_cast<int64_t>(100.0 * double(filled) / double(width));
      if (node.label < names.size() && names[node.label] == 0) names[node.label] = NameOf(index, node.label) + 1;
      const uint32_t name = node.label < names.size() ? names[node.label] - 1 : NameOf(index, node.label);
      Append({lod::Minus(node.start, std::exchange(reach, node.end)), width, name, node.count, busy});
      if (has_numbers) numbers.Add(index.StepNumber(row, first));
    });
    EndList();
    if (has_numbers) absl::StrAppend(&text_, R"(,"numbers":)", numbers.text());
  }

  void AddSamples(const RunProcess& process, const lod::TrackRecord& track) {
    const lod::Tree<lod::SampleNode> tree = process.index().TreeOf(track);
    Json samples = Json::Array();
    const auto add = [&](const lod::SampleNode& node, uint64_t = 0) {
      samples.Add(lod::Plus(node.start, process.shift)).Add(node.min).Add(node.max).Add(node.last);
    };
    // The sample before the window gives the value at its left edge.
    const std::span<const lod::Sample> all = process.index().samples(track);
    const auto first = std::ranges::lower_bound(all, from_ - process.shift, {}, &lod::Sample::start);
    if (first != all.begin()) add(lod::SampleNode::Of(first[-1]));
    tree.Draw(from_ - process.shift, to_ - process.shift, pixel_, add);
    absl::StrAppend(&text_, R"("samples":)", samples.text());
  }

  void BeginRow(const RowSpan& span, size_t depth) {
    absl::StrAppend(&text_, R"({"process":)", span.process, R"(,"track":)", span.track, R"(,"depth":)", depth, ",");
  }
  void EndRow() { text_ += "},"; }

  std::string Finish() && {
    EndList();
    absl::StrAppend(&text_, R"(,"from_ns":)", from_, R"(,"pixel_ns":)", pixel_, R"(,"names":)", names_.text(), "}");
    return std::move(text_);
  }

 private:
  // Bounds the cost of a request where names never repeat.
  static constexpr size_t kLabelsRemembered = 1 << 14;

  uint32_t NameOf(const lod::Index& index, trace::LabelId id) {
    const lod::LabelRecord& label = index.label(id);
    const std::string_view name = index.text(label.name);
    const auto [entry, added] = places_.try_emplace({name, label.kind}, static_cast<uint32_t>(places_.size()));
    if (added) {
      names_.Add(Json::Array({trace::ShortName(name.substr(0, kMostTextBytes)), KindName(label.kind),
                              absl::StrContainsIgnoreCase(name, search_)}));
    }
    return entry->second;
  }

  void Append(const std::array<int64_t, 5>& numbers) {
    std::array<char, 5 * 21> digits;  // NOLINT(*-member-init)
    char* end = digits.data();
    for (const int64_t number : numbers) {
      end = std::to_chars(end, end + 20, number).ptr;
      *end++ = ',';
    }
    text_.append(digits.data(), static_cast<size_t>(end - digits.data()));
  }

  void EndList() {
    if (text_.back() == ',') text_.pop_back();
    text_ += ']';
  }

  const int64_t from_, to_, pixel_;
  const std::string_view search_;
  std::string text_ = R"({"rows":[)";
  Json names_ = Json::Array();
  absl::flat_hash_map<std::pair<std::string_view, trace::Kind>, uint32_t> places_;
  absl::flat_hash_map<const lod::Index*, std::vector<uint32_t>> names_of_labels_;  // Places plus one.
};

}  // namespace

Json DescribeTrack(const lod::Index& index, const lod::TrackRecord& track) {
  Json json = Json::Object({{"name", trace::ShortName(index.text(track.name))},
                            {"style", lod::kTrackStyleNames[static_cast<size_t>(track.style)]},
                            {"id", std::to_string(track.id)},
                            {"device", NumberOrNull(track.device)},
                            {"depths", std::max(1U, track.row_count)},
                            {"events", track.events}});
  if (const std::optional<lod::SampleNode> all = index.TreeOf(track).root())
    json.Add("min", all->min).Add("max", all->max);
  return json;
}

Json DescribeSlice(const OpenRun& run, size_t process, const lod::Placed& slice) {
  const lod::Index& index = run.processes[process].index();
  const lod::LabelRecord& label = index.label(slice.slice->label);
  const auto locate = [&](const lod::Placed& other) { return Locate(run, process, other); };
  const auto stack_of = [&](const lod::Placed& inner) {
    const std::vector<lod::Placed> stack = Enclosing(index, inner);
    return Json::List(std::span(stack).last(std::min(stack.size(), kMostEnclosing)), locate);
  };
  const std::vector<std::pair<lod::Placed, lod::Placed>> arrows = ArrowsOf(index, slice, kMostArrows);
  const bool was_launched = IsDeviceWork(label.kind) && !arrows.empty() && arrows[0].second.id == slice.id;
  const uint64_t position = slice.id - slice.row->first_slice;
  return locate(slice)
      .Add("self_ns", index.SelfTime(*slice.row, position))
      .Add("step", index.StepNumber(*slice.row, position))
      .Add("unfinished", label.unfinished != 0)
      .Add("operator", Text(index.text(label.op)))
      .Add("args", Json::List(index.Args(*slice.slice),
                              [](const auto& arg) { return Json::Array({Text(arg.first), Text(arg.second)}); }))
      .Add("inside", stack_of(slice))
      .Add("launch", was_launched ? locate(arrows[0].first).Add("inside", stack_of(arrows[0].first)) : Json())
      .Add("arrows", Json::List(arrows, [&](const auto& arrow) {
             return Json::Object({{"from", locate(arrow.first)}, {"to", locate(arrow.second)}});
           }));
}

std::string DrawRows(const OpenRun& run, std::span<const RowSpan> spans, const Frame& frame) {
  Picture picture(frame);
  for (const RowSpan& span : spans) {
    const RunProcess& process = run.processes[span.process];
    const lod::TrackRecord& track = process.index().tracks(process.record())[span.track];
    for (size_t depth = span.first_depth; depth < span.first_depth + span.depths; ++depth) {
      picture.BeginRow(span, depth);
      track.row_count == 0 ? picture.AddSamples(process, track)
                           : picture.AddSlices(process, process.index().rows(track)[depth]);
      picture.EndRow();
    }
  }
  return std::move(picture).Finish();
}

}  // namespace fleetprof::hub
