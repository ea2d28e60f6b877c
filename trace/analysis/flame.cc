#include "trace/analysis/flame.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "trace/model/classify.h"

namespace fleetprof::trace {
namespace {

constexpr uint32_t kMaxDepth = 200;
constexpr size_t kMaxFramesKept = 8000;

// `Name` is whatever tells names apart.
template <typename Name>
class FrameTree {
 public:
  struct Node {
    uint32_t parent = 0;
    uint32_t depth = 0;
    Name name{};
    Kind kind = Kind::kScope;
    uint64_t calls = 0;
    double host = 0;
    double device = 0;
  };

  uint32_t Child(uint32_t parent, Name name, Kind kind) {
    const auto [entry, added] = children_.try_emplace({parent, name, kind}, static_cast<uint32_t>(nodes_.size()));
    if (added) nodes_.push_back({parent, nodes_[parent].depth + 1, name, kind});
    return entry->second;
  }
  Node& operator[](uint32_t node) { return nodes_[node]; }
  uint32_t size() const { return static_cast<uint32_t>(nodes_.size()); }

  // Keeps the widest frames.
  template <typename Speller>
  Flame Prune(Speller spell) const {
    const auto width = [&](const Node& node) {
      return std::max(node.host / std::max(1.0, nodes_[0].host), node.device / std::max(1.0, nodes_[0].device));
    };
    double too_narrow = 0;
    if (nodes_.size() > kMaxFramesKept) {
      std::vector<double> widths(nodes_.size());
      std::ranges::transform(nodes_, widths.begin(), width);
      std::ranges::nth_element(widths, widths.begin() + kMaxFramesKept, std::greater());
      too_narrow = widths[kMaxFramesKept];
    }
    Flame flame = {{.name = "all", .host = nodes_[0].host, .device = nodes_[0].device}};
    std::vector<uint32_t> kept_as(nodes_.size(), kNoEvent);
    kept_as[0] = 0;
    for (size_t i = 1; i < nodes_.size(); ++i) {
      const Node& node = nodes_[i];
      if (width(node) <= too_narrow || kept_as[node.parent] == kNoEvent) continue;
      kept_as[i] = static_cast<uint32_t>(flame.size());
      flame.push_back(
          {kept_as[node.parent], std::string(spell(node.name)), node.kind, node.calls, node.host, node.device});
    }
    return flame;
  }

 private:
  std::vector<Node> nodes_ = std::vector<Node>(1);
  absl::flat_hash_map<std::tuple<uint32_t, Name, Kind>, uint32_t> children_;
};

// For each label, one that has the same name, but for the number of a step.
std::vector<LabelId> LabelsByName(const Symbols& symbols) {
  std::vector<LabelId> same(symbols.label_count());
  absl::flat_hash_map<std::string_view, LabelId> first;
  for (LabelId id = 0; id < same.size(); ++id) {
    same[id] = first.try_emplace(NameWithoutNumber(symbols, symbols.label(id)), id).first->second;
  }
  return same;
}

}  // namespace

Flame MakeFlame(const Symbols& symbols, const Process& process) {
  const std::vector<LabelId> by_name = LabelsByName(symbols);
  FrameTree<LabelId> tree;
  const auto enter = [&](uint32_t parent, LabelId label) {
    const uint32_t node = tree.Child(parent, by_name[label], symbols.label(label).kind);
    ++tree[node].calls;
    return node;
  };
  // Self times first, which are then summed upwards.
  std::vector<Column<uint32_t>> node_of(process.tracks.size());
  for (size_t t = 0; t < process.tracks.size(); ++t) {
    const Track& track = process.tracks[t];
    if (track.kind != TrackKind::kThread) continue;
    const Column<int64_t> self = SelfTimes(track);
    for (uint32_t i = 0; i < track.size(); ++i) {
      const uint32_t parent = track.parent[i] == kNoEvent ? 0 : node_of[t][track.parent[i]];
      node_of[t].Add(tree[parent].depth < kMaxDepth ? enter(parent, track.label[i]) : parent);
      tree[node_of[t][i]].host += static_cast<double>(self[i]);
    }
  }
  for (const Track& track : process.tracks) {
    for (uint32_t i = 0; track.kind == TrackKind::kStream && i < track.size(); ++i) {
      const EventRef launch = track.launch.GetOr(i);
      const uint32_t node = enter(launch ? node_of[launch.track].GetOr(launch.index) : 0, track.label[i]);
      tree[node].device += static_cast<double>(track.duration[i]);
    }
  }
  for (uint32_t node = tree.size() - 1; node > 0; --node) {
    tree[tree[node].parent].host += tree[node].host;
    tree[tree[node].parent].device += tree[node].device;
  }
  return tree.Prune([&](LabelId id) { return NameWithoutNumber(symbols, symbols.label(id)); });
}

Flame MergeFlames(std::span<const Flame> flames) {
  FrameTree<std::string_view> tree;
  for (const Flame& flame : flames) {
    std::vector<uint32_t> node_of;
    for (const Frame& frame : flame) {
      const bool is_root = frame.parent >= node_of.size();
      node_of.push_back(is_root ? 0 : tree.Child(node_of[frame.parent], frame.name, frame.kind));
      auto& node = tree[node_of.back()];
      node.calls += frame.calls;
      node.host += frame.host;
      node.device += frame.device;
    }
  }
  return tree.Prune(std::identity());
}

}  // namespace fleetprof::trace
