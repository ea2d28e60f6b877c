#include "trace/convert/layout.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <queue>

#include "absl/strings/str_cat.h"
#include "trace/model/wording.h"

namespace fleetprof::trace {
namespace {

template <typename T>
using MinHeap = std::priority_queue<T, std::vector<T>, std::greater<>>;

}  // namespace

int64_t IdPool::Take(int64_t wish) {
  if (wish > 0 && wish <= std::numeric_limits<int32_t>::max() && taken_.insert(wish).second) return wish;
  while (!taken_.insert(next_).second) ++next_;
  return next_;
}

Column<uint32_t> AssignLanes(const Track& track) {
  Column<uint32_t> lanes;
  std::vector<int64_t> open;  // The ends of lane 0's stack.
  MinHeap<std::pair<int64_t, uint32_t>> busy;
  MinHeap<uint32_t> idle;
  uint32_t count = 0;
  for (uint32_t i = 0; i < track.size(); ++i) {
    while (!open.empty() && open.back() <= track.start[i]) open.pop_back();
    if (open.empty() || (!track.parent.empty() && track.end(i) <= open.back())) {
      open.push_back(track.end(i));
      continue;
    }
    for (; !busy.empty() && busy.top().first <= track.start[i]; busy.pop()) idle.push(busy.top().second);
    if (idle.empty()) idle.push(++count);
    lanes.Resize(i);
    lanes.Add(idle.top());
    busy.emplace(track.end(i), idle.top());
    idle.pop();
  }
  return lanes;
}

Arrows::Arrows(const Process& process) : all_(process.flows), flows_(all_.size()) {
  for (uint32_t t = 0; t < process.tracks.size(); ++t) {
    const Column<EventRef>& launches = process.tracks[t].launch;
    for (uint32_t i = 0; i < launches.size(); ++i) {
      if (launches[i]) all_.push_back({launches[i], {t, i}});
    }
  }
  by_source_.resize(all_.size());
  std::iota(by_source_.begin(), by_source_.end(), 0);
  by_target_ = by_source_;
  std::ranges::stable_sort(by_source_, {}, [&](size_t arrow) { return all_[arrow].from; });
  std::ranges::stable_sort(by_target_, {}, [&](size_t arrow) { return all_[arrow].to; });
}

std::span<const size_t> Arrows::Find(const std::vector<size_t>& order, EventRef event, EventRef Flow::* end) const {
  return std::ranges::equal_range(order, event, {}, [&](size_t arrow) { return all_[arrow].*end; });
}

void EventArgs::Load(const Track& track, uint32_t index) {
  args_.clear();
  symbols_.ReadArgs(track.args.GetOr(index), args_);
}

const Arg* EventArgs::Find(std::string_view key) const {
  const auto found = std::ranges::find(args_, key, [&](const Arg& arg) { return symbols_.text(arg.key); });
  return found == args_.end() ? nullptr : &*found;
}

std::string ProcessTitle(const Process& process) {
  const std::string& command = process.identity.command;
  return absl::StrCat(process.Name(), command.empty() ? "" : absl::StrCat(" (", ShortName(command), ")"));
}

std::string DeviceTitle(const Process& process, int64_t device) {
  const std::string& model = process.devices.at(device).name;
  return absl::StrCat(process.Name(), ": GPU ", device, model.empty() ? "" : absl::StrCat(" (", model, ")"));
}

}  // namespace fleetprof::trace
