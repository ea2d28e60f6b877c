#include "trace/analysis/stalls.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "trace/analysis/statistics.h"
#include "trace/analysis/steps.h"
#include "trace/model/classify.h"
#include "trace/model/process_builder.h"

namespace fleetprof::trace {
namespace {

constexpr size_t kStallsKept = 128;
constexpr size_t kFewestRounds = 3;
constexpr size_t kRoundsSampled = 63;
constexpr uint32_t kNoName = kNoEvent;

// A file may say anything. This reaches the year 2096, and leaves room for a sum or a difference.
int64_t Bounded(int64_t time) { return std::clamp(time, -kMaxTime, kMaxTime); }

bool IsWaiting(Kind kind, std::string_view name) {
  return kind == Kind::kCollective || kind == Kind::kCommunication ||
         (kind == Kind::kRuntime && WaitsForDevice(name)) || name == "aten::_local_scalar_dense" ||
         name.ends_with("::wait_tensor");
}

struct Round {
  int64_t start = 0, end = 0;
  uint32_t family = kNoName;  // Those of one family are compared. What lies between rounds has none.
  bool is_whole = false;
};

// One name's part of a round.
struct Share {
  int64_t time = 0;
  int64_t own = 0;  // Outside collectives.
  int64_t first = 0, last = 0;
  int64_t longest_start = 0, longest = 0;
  uint32_t event = kNoEvent;
};
using Shares = absl::flat_hash_map<uint32_t, Share>;

// Calls visit(event, start, end) for each stretch in which one event is the innermost, or kNoEvent is.
template <typename Visitor>
void ForEachStretch(const Track& track, int64_t begin, int64_t end, Visitor visit) {
  std::vector<uint32_t> open;
  int64_t now = begin;
  const auto reach = [&](int64_t time) {
    if (time > now) visit(open.empty() ? kNoEvent : open.back(), std::exchange(now, time), time);
  };
  for (uint32_t i = 0; i <= track.size(); ++i) {
    if (i < track.size() && track.duration[i] == 0) continue;
    const int64_t next = i < track.size() ? track.start[i] : end;
    for (; !open.empty() && track.end(open.back()) <= next; open.pop_back()) reach(track.end(open.back()));
    reach(next);
    open.push_back(i);
  }
}

class StallFinder {
 public:
  StallFinder(const Symbols& symbols, const Process& process, Stalls& result)
      : symbols_(symbols), process_(process), epoch_(Bounded(process.epoch_unix_ns)), result_(result) {}

  void Run() {
    result_.begin = Unix(process_.begin);
    result_.end = Unix(process_.end);
    NameLabels();
    ListCollectives();
    const Steps steps(symbols_, process_);
    const std::vector<Round> by_step = RoundsOfSteps(steps);
    const std::vector<bool> is_main = FindMainThreads(steps);
    for (size_t t = 0; t < process_.tracks.size(); ++t) {
      const Track& track = process_.tracks[t];
      if (!track.on_host() && track.kind != TrackKind::kStream) continue;
      Examine(track, by_step.empty() ? RoundsOfRanges(track) : by_step, is_main[t]);
      if (is_main[t]) NoteLast(track);
    }
    KeepLargest();
  }

 private:
  struct Usual {
    std::vector<double> time, own;
  };

  int64_t Unix(int64_t time) const { return Bounded(epoch_ + Bounded(time)); }
  uint32_t NameOf(const Track& track, uint32_t event) const {
    return event == kNoEvent ? kNoName : name_of_label_[track.label[event]];
  }

  void NameLabels() {
    absl::flat_hash_map<std::pair<std::string_view, Kind>, uint32_t> known;
    for (LabelId id = 0; id < symbols_.label_count(); ++id) {
      const Kind kind = symbols_.label(id).kind;
      const std::string_view name = NameWithoutNumber(symbols_, symbols_.label(id));
      const auto [entry, added] = known.try_emplace({name, kind}, names_.size());
      if (added) names_.emplace_back(name, kind);
      name_of_label_.push_back(entry->second);
    }
  }

  void ListCollectives() {
    const auto chosen = [](const Track& track) { return track.on_host() || track.kind == TrackKind::kStream; };
    ForEachInOrder(process_, chosen, [&](const Track& track, uint32_t i) {
      const Kind kind = symbols_.label(track.label[i]).kind;
      if (kind != Kind::kCollective && kind != Kind::kCommunication) return;
      result_.has_collectives = true;
      in_collectives_.Add(track.start[i], track.end(i));
    });
  }

  std::vector<bool> FindMainThreads(const Steps& steps) const {
    const std::vector<Track>& tracks = process_.tracks;
    std::vector<bool> is_main(tracks.size());
    for (const Step& step : steps.all())
      is_main[step.event.track] = tracks[step.event.track].kind == TrackKind::kThread;
    std::optional<size_t> busiest;
    for (size_t t = 0; t < tracks.size(); ++t) {
      if (tracks[t].kind != TrackKind::kThread) continue;
      if (std::ranges::count(result_.triggers, tracks[t].id, &Trigger::thread_id) > 0) is_main[t] = true;
      if (!busiest || tracks[t].size() > tracks[*busiest].size()) busiest = t;
    }
    if (std::ranges::find(is_main, true) != is_main.end()) return is_main;
    for (size_t t = 0; t < tracks.size(); ++t)
      is_main[t] = t == busiest || (tracks[t].kind == TrackKind::kThread && tracks[t].id == process_.identity.pid);
    return is_main;
  }

  // Empty unless there are enough steps of one name, one after another.
  std::vector<Round> RoundsOfSteps(const Steps& steps) const {
    if (steps.size() <= kFewestRounds) return {};
    std::vector<Round> rounds;
    int64_t start = process_.begin;
    for (const Step& step : steps.all()) {
      if (step.start < start || steps.NameOf(step) != steps.NameOf(steps.all()[0])) return {};
      rounds.push_back({std::exchange(start, step.end()), step.end(), 0, !rounds.empty()});
    }
    rounds.push_back({start, process_.end, 0, false});
    return rounds;
  }

  std::vector<Round> RoundsOfRanges(const Track& track) const {
    absl::flat_hash_map<uint32_t, size_t> calls;
    for (uint32_t i = 0; i < track.size(); ++i) calls[NameOf(track, i)] += !symbols_.label(track.label[i]).unfinished;
    std::vector<Round> rounds;
    for (uint32_t i = 0; i < track.size(); ++i) {
      if (track.duration[i] == 0 || (!rounds.empty() && track.start[i] < rounds.back().end)) continue;
      if (calls[NameOf(track, i)] < kFewestRounds) continue;
      rounds.push_back({track.start[i], track.end(i), NameOf(track, i), !symbols_.label(track.label[i]).unfinished});
    }
    return rounds;
  }

  // Calls visit(round, shares) for each round, and for what lies between them.
  template <typename Visitor>
  void ForEachRound(const Track& track, std::span<const Round> rounds, Visitor visit) const {
    Shares shares;
    Round current = {.end = INT64_MIN};
    ForEachStretch(track, process_.begin, process_.end, [&](uint32_t event, int64_t start, int64_t end) {
      for (int64_t stop = start; start < end; start = stop) {
        if (start >= current.end) {
          if (!shares.empty()) visit(current, shares);
          shares.clear();
          while (!rounds.empty() && rounds.front().end <= start) rounds = rounds.subspan(1);
          const int64_t next = rounds.empty() ? INT64_MAX : rounds.front().start;
          current = next <= start ? rounds.front() : Round{start, next};
        }
        stop = std::min(end, current.end);
        Share& share = shares.try_emplace(NameOf(track, event), Share{.first = start}).first->second;
        share.time += stop - start;
        share.own += stop - start - (track.kind == TrackKind::kThread ? in_collectives_.Overlap(start, stop) : 0);
        share.last = stop;
        if (stop - start <= share.longest) continue;
        share.longest_start = start;
        share.longest = stop - start;
        share.event = event;
      }
    });
    if (!shares.empty()) visit(current, shares);
  }

  Stall Describe(const Track& track, uint32_t event) const {
    Stall stall = {.thread_id = track.id};
    if (event == kNoEvent) return stall;
    const auto& [name, kind] = names_[NameOf(track, event)];
    stall.name = name;
    stall.kind = kind;
    stall.unfinished = symbols_.label(track.label[event]).unfinished && track.end(event) >= process_.end;
    stall.slice_start = Unix(track.start[event]);
    stall.slice_duration = track.duration[event];
    return stall;
  }

  void Examine(const Track& track, std::span<const Round> rounds, bool is_main) {
    struct Family {
      size_t rounds = 0, seen = 0, sampled = 0;
    };
    absl::flat_hash_map<uint32_t, Family> families;
    for (const Round& round : rounds) families[round.family].rounds += round.is_whole;
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, Usual> usuals;
    ForEachRound(track, rounds, [&](const Round& round, const Shares& shares) {
      if (!round.is_whole) return;
      Family& family = families[round.family];
      if (family.seen++ % (family.rounds / kRoundsSampled + 1) != 0) return;
      ++family.sampled;
      for (const auto& [name, share] : shares) {
        Usual& usual = usuals[{round.family, name}];
        usual.time.push_back(static_cast<double>(share.time));
        usual.own.push_back(static_cast<double>(share.own));
      }
    });
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, Share> medians;
    for (auto& [key, usual] : usuals) {
      // A name takes no time in the rounds that lack it.
      usual.time.resize(families[key.first].sampled);
      usual.own.resize(usual.time.size());
      medians[key] = {std::llround(Median(usual.time)), std::llround(Median(usual.own))};
    }

    ForEachRound(track, rounds, [&](const Round& round, const Shares& shares) {
      const auto usual_of = [&](uint32_t name) {
        const auto found = medians.find({round.family, name});
        return found == medians.end() ? Share() : found->second;
      };
      const auto waits = [&](uint32_t name) {
        return name != kNoName && IsWaiting(names_[name].second, names_[name].first);
      };
      int64_t round_excess = 0;
      for (const auto& [name, share] : shares) round_excess += waits(name) ? 0 : share.own - usual_of(name).own;
      for (const auto& [name, share] : shares) {
        // Ranges that belong to no thread do not nest, so they have no self time. But a collective's is its wait.
        if (track.kind == TrackKind::kAsync && !waits(name)) continue;
        const Share usual = usual_of(name);
        const int64_t excess = waits(name) ? share.time - usual.time : share.own - usual.own;
        const bool in_one_piece = 2 * share.longest >= share.time;
        const int64_t from = Unix(in_one_piece ? share.longest_start : share.first);
        const int64_t until = Unix(in_one_piece ? share.longest_start + share.longest : share.last);
        if (excess <= 0 || (name == kNoName && !is_main) || WeightOf(from, until, excess) <= least_kept_) continue;
        Stall& stall = result_.stalls.emplace_back(Describe(track, share.event));
        // An operator goes on beside a collective. Anything else may have been waiting for it.
        const bool whole = waits(name) || stall.kind == Kind::kOperator;
        stall.on_main_thread = is_main;
        stall.is_waiting = waits(name);
        stall.time = whole ? share.time : share.own;
        if (families[round.family].sampled >= kFewestRounds) stall.usual = whole ? usual.time : usual.own;
        stall.excess = excess;
        stall.round_excess = round_excess;
        stall.from = from;
        stall.until = until;
        if (name == kNoName) stall.slice_start = Unix(share.longest_start), stall.slice_duration = share.longest;
      }
      if (result_.stalls.size() > 2 * kStallsKept) KeepLargest();
    });
  }

  // What lies in one of the process's own triggers counts for more than anything else.
  std::pair<bool, int64_t> WeightOf(int64_t from, int64_t until, int64_t excess) const {
    const auto overlaps = [&](const Trigger& trigger) {
      return from < trigger.end_unix_ns && until > trigger.start_unix_ns;
    };
    return {std::ranges::any_of(result_.triggers, overlaps), excess};
  }

  void KeepLargest() {
    const auto weight = [&](const Stall& stall) { return WeightOf(stall.from, stall.until, stall.excess); };
    std::ranges::sort(result_.stalls, std::greater(),
                      [&](const Stall& stall) { return std::pair(weight(stall), stall.from); });
    if (result_.stalls.size() <= kStallsKept) return;
    result_.stalls.resize(kStallsKept);
    least_kept_ = weight(result_.stalls.back());
  }

  void NoteLast(const Track& track) {
    for (uint32_t i = track.size(); i-- > 0;) {
      if (!symbols_.label(track.label[i]).unfinished || track.end(i) < process_.end) continue;
      if (result_.last && track.id != process_.identity.pid) return;
      result_.last = Describe(track, i);
      result_.last->time = track.duration[i];
      return;
    }
  }

  const Symbols& symbols_;
  const Process& process_;
  const int64_t epoch_;
  Stalls& result_;
  std::vector<std::pair<std::string_view, Kind>> names_;
  std::vector<uint32_t> name_of_label_;
  IntervalSet in_collectives_;
  std::pair<bool, int64_t> least_kept_;
};

}  // namespace

Stalls FindStalls(const Symbols& symbols, const Process& process) {
  Stalls result = {.name = process.Name(), .file = process.file, .identity = process.identity};
  if (!process.report) return result;
  const CaptureReport& report = *process.report;
  if (report.triggers.empty() && report.stop_reason != "ring" && report.stop_reason != "crash") return result;
  result.triggers = report.triggers;
  for (Trigger& trigger : result.triggers) {
    for (int64_t* time : {&trigger.start_unix_ns, &trigger.end_unix_ns, &trigger.from_unix_ns, &trigger.until_unix_ns})
      *time = Bounded(Bounded(*time) + Bounded(process.clock_offset_ns));
    for (int64_t* time : {&trigger.limit_ns, &trigger.median_ns}) *time = Bounded(*time);
  }
  StallFinder(symbols, process, result).Run();
  return result;
}

}  // namespace fleetprof::trace
