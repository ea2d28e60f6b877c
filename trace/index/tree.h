// The tree of summaries over a row of slices or a counter's samples. See format.h.
#ifndef FLEETPROF_TRACE_INDEX_TREE_H_
#define FLEETPROF_TRACE_INDEX_TREE_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "trace/index/format.h"

namespace fleetprof::trace::lod {

constexpr uint64_t ParentCount(uint64_t children) { return (children + kFanout - 1) / kFanout; }

constexpr uint64_t NodeCount(uint64_t leaves) {
  uint64_t nodes = 0;
  for (uint64_t level = leaves; level > 1; nodes += level) level = ParentCount(level);
  return nodes;
}

template <typename Node>
class TreeBuilder {
 public:
  void Add(const typename Node::Leaf& leaf) { Push(leaves_++, Node::Of(leaf)); }

  std::vector<Node> Finish() && {
    if (leaves_ <= 1) return {};
    for (size_t begin = 0, end = nodes_.size(); end - begin > 1; begin = end, end = nodes_.size()) {
      for (size_t child = begin; child < end; ++child) Push(child - begin, nodes_[child]);
    }
    return std::move(nodes_);
  }

 private:
  void Push(uint64_t position, Node child) {
    position % kFanout == 0 ? nodes_.push_back(child) : nodes_.back().Absorb(child);
  }

  uint64_t leaves_ = 0;
  std::vector<Node> nodes_;
};

template <typename Node>
class Tree {
 public:
  // There must be NodeCount(leaves.size()) nodes.
  Tree(std::span<const typename Node::Leaf> leaves, std::span<const Node> nodes) : leaves_(leaves) {
    for (uint64_t size = leaves.size(); size > 1; nodes = nodes.subspan(size)) {
      size = ParentCount(size);
      levels_.push_back(nodes.first(size));
    }
  }

  std::optional<Node> root() const {
    if (leaves_.empty()) return std::nullopt;
    return At(levels_.size(), 0);
  }

  // Calls visit(node, its first leaf) for what lies in [from, to], in order. A node is one leaf that is wider than a
  // pixel, or all the narrower ones that begin in one pixel. Pixels count from 0, so that panning does not regroup.
  template <typename Visitor>
  void Draw(int64_t from, int64_t to, int64_t pixel, Visitor visit) const {
    std::optional<Node> group;
    uint64_t group_leaf = 0;
    int64_t pixel_end = 0;
    auto add = [&](const Node& node, uint64_t leaf) {
      const bool wide = Minus(node.end, node.start) > pixel;
      if (group && !wide && node.start < pixel_end) return group->Absorb(node);
      if (group) visit(*group, group_leaf);
      group = node;
      group_leaf = leaf;
      const int64_t into_pixel = node.start % pixel + (node.start % pixel < 0 ? pixel : 0);
      pixel_end = wide ? node.start : Plus(node.start, pixel - into_pixel);
    };
    if (!leaves_.empty()) Descend(levels_.size(), 0, 1, {from, to, pixel}, add);
    if (group) visit(*group, group_leaf);
  }

 private:
  struct Window {
    int64_t from, to, pixel;
  };

  // Level 0 is the leaves.
  Node At(size_t level, uint64_t at) const { return level == 0 ? Node::Of(leaves_[at]) : levels_[level - 1][at]; }

  template <typename Adder>
  void Descend(size_t level, uint64_t begin, uint64_t end, const Window& window, Adder& add) const {
    static_assert(kFanout == 1 << 4);
    end = std::min<uint64_t>(end, level == 0 ? leaves_.size() : levels_[level - 1].size());
    for (uint64_t at = begin; at < end; ++at) {
      const Node node = At(level, at);
      if (node.start > window.to) return;
      if (node.end < window.from) continue;
      if (level == 0 || Minus(node.end, node.start) <= window.pixel) {
        add(node, at << (4 * level));
      } else {
        Descend(level - 1, at * kFanout, (at + 1) * kFanout, window, add);
      }
    }
  }

  std::span<const typename Node::Leaf> leaves_;
  absl::InlinedVector<std::span<const Node>, 8> levels_;
};

}  // namespace fleetprof::trace::lod

#endif  // FLEETPROF_TRACE_INDEX_TREE_H_
