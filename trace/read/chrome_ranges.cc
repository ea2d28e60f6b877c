#include "trace/read/chrome_ranges.h"

#include <algorithm>
#include <numeric>

#include "trace/model/process_builder.h"

namespace fleetprof::trace {
namespace {

// How far down its stack an end looks for a begin of its own name.
constexpr size_t kSearchDepth = 64;

void Close(std::vector<Track>& tracks, Symbols& symbols, EventRef event, int64_t time, ArgsId end_args) {
  Track& track = tracks[event.track];
  track.duration[event.index] = std::min(time - track.start[event.index], kMaxTime);
  if (end_args == 0) return;
  // The end's arguments win over the begin's.
  std::vector<Arg> args, later;
  symbols.ReadArgs(track.args.GetOr(event.index), args);
  symbols.ReadArgs(end_args, later);
  std::ranges::sort(later, {}, &Arg::key);
  std::erase_if(args, [&](const Arg& arg) { return std::ranges::binary_search(later, arg.key, {}, &Arg::key); });
  symbols.ReadArgs(end_args, args);
  track.args.Resize(std::max<size_t>(track.args.size(), event.index + 1));
  track.args[event.index] = symbols.AddArgs(args);
}

}  // namespace

void StackRanges::NoteTime(int64_t time) { in_order_ &= time >= std::exchange(last_time_, time); }

void StackRanges::Begin(EventRef event, int64_t time) {
  NoteTime(time);
  begins_.Add(event);
}

void StackRanges::End(int64_t time, StringId name, ArgsId args) {
  NoteTime(time);
  if (args != 0) end_args_.Resize(ends_.size()), end_args_.Add(args);
  ends_.Add({time, static_cast<uint32_t>(begins_.size()), name});
}

uint64_t StackRanges::Pair(std::vector<Track>& tracks, Symbols& symbols) {
  const auto start_of = [&](uint32_t begin) { return tracks[begins_[begin].track].start[begins_[begin].index]; };
  Column<uint32_t> begin_order, end_order;
  if (!in_order_) {
    begin_order.Resize(begins_.size());
    end_order.Resize(ends_.size());
    std::iota(begin_order.begin(), begin_order.end(), 0);
    std::iota(end_order.begin(), end_order.end(), 0);
    std::ranges::sort(begin_order, {}, [&](uint32_t i) { return std::pair(start_of(i), i); });
    std::ranges::sort(end_order, {}, [&](uint32_t i) { return std::pair(ends_[i].time, i); });
  }
  std::vector<EventRef> open;
  const auto find_open = [&](StringId name) {
    for (size_t depth = 1; depth <= std::min(open.size(), kSearchDepth); ++depth) {
      const auto event = open.end() - static_cast<ptrdiff_t>(depth);
      if (symbols.label(tracks[event->track].label[event->index]).name == name) return event;
    }
    return open.end();
  };
  uint64_t unmatched = 0;
  uint32_t next = 0;
  for (uint32_t e = 0; e < ends_.size(); ++e) {
    const Ending& end = ends_[end_order.GetOr(e, e)];
    for (; next < begins_.size(); ++next) {
      const uint32_t begin = begin_order.GetOr(next, next);
      if (start_of(begin) > end.time) break;
      // At one instant the file's order decides. Where that cannot be trusted, the name does.
      if (start_of(begin) == end.time && (in_order_ || !open.empty())) {
        if (in_order_ || end.name == 0 ? begin >= end.begins_before : find_open(end.name) != open.end()) break;
      }
      open.push_back(begins_[begin]);
    }
    if (open.empty()) {
      ++unmatched;
      continue;
    }
    auto closed = end.name == 0 ? open.end() : find_open(end.name);
    if (closed == open.end()) --closed;
    Close(tracks, symbols, *closed, end.time, end_args_.GetOr(end_order.GetOr(e, e)));
    open.erase(closed);
  }
  *this = {};
  return unmatched;
}

uint64_t KeyedRanges::Pair(std::vector<Track>& tracks, Symbols& symbols) {
  // With begins first at one instant and the oldest closed first, a key that is used again at once still pairs right.
  std::ranges::sort(edges_, {},
                    [](const Edge& edge) { return std::tuple(edge.key, edge.time, !edge.begin, edge.begin); });
  uint64_t unmatched = 0;
  std::vector<Edge> open;
  for (const Edge& edge : edges_) {
    if (!open.empty() && open.back().key != edge.key) open.clear();
    if (edge.begin) {
      open.push_back(edge);
    } else if (open.empty()) {
      ++unmatched;
    } else {
      const auto closed = open.end() - (open.size() > 1 && open.back().time == edge.time ? 2 : 1);
      Close(tracks, symbols, closed->begin, edge.time, edge.args);
      open.erase(closed);
    }
  }
  edges_ = {};
  return unmatched;
}

uint64_t CutOpenRanges(std::vector<Track>& tracks, Symbols& symbols) {
  int64_t last = -kMaxTime;
  for (const Track& track : tracks) {
    for (uint32_t i = 0; i < track.size(); ++i) last = std::max({last, track.start[i], track.end(i)});
  }
  uint64_t count = 0;
  for (Track& track : tracks) {
    for (uint32_t i = 0; i < track.size(); ++i) {
      if (track.duration[i] != kOpen) continue;
      ++count;
      track.duration[i] = std::min(std::min(last, kMaxTime) - track.start[i], kMaxTime);
      Label label = symbols.label(track.label[i]);
      label.unfinished = true;
      track.label[i] = symbols.Intern(label);
    }
  }
  return count;
}

}  // namespace fleetprof::trace
