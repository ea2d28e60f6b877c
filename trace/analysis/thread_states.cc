#include "trace/analysis/thread_states.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "trace/model/wording.h"
#include "trace/xplane_names.h"

namespace fleetprof::trace {
namespace {

using absl::StrAppend;
using absl::StrCat;

constexpr size_t kMostFindings = 3;
constexpr size_t kMostNamed = 4;
constexpr double kStuckWeight = 3;  // Above the finding that a trace is empty, which it explains.

double Share(int64_t part, int64_t whole) {
  return whole <= 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

// What the events tell of a thread at one moment.
struct Doings {
  int64_t last_event = 0;  // The latest start or end.
  ThreadContext::Range range = ThreadContext::kNoRange;
  std::string range_name;
  TimeRange where;
};

class Judgement {
 public:
  Judgement(const Symbols& symbols, const Process& process, const ThreadsLook& look)
      : symbols_(symbols),
        process_(process),
        report_(*process.report),
        look_(look),
        start_(std::max<int64_t>(report_.threads->since_unix_ns - process.epoch_unix_ns, 0)),
        now_(look.unix_ns - process.epoch_unix_ns),
        end_(now_ - std::max<int64_t>(look.after_stop_ns, 0)) {}

  ThreadStates Run() && {
    for (LabelId id = 0; id < symbols_.label_count(); ++id) {
      if (symbols_.label(id).kind == Kind::kStep) step_names_.insert(symbols_.label(id).name);
    }
    has_gaps_ = std::ranges::any_of(report_.sources,
                                    [](const SourceReport& source) { return source.counts.dropped.value_or(0) > 0; });
    for (const Track& track : process_.tracks) {
      if (track.on_host()) Follow(track, doings_[track.id]);
    }
    int64_t last_event = start_;
    for (const auto& [id, doings] : doings_) last_event = std::max(last_event, doings.last_event);
    ThreadStates states{.unix_ns = look_.unix_ns,
                        .after_end = look_.after_stop_ns,
                        .span = std::max<int64_t>(look_.unix_ns - report_.threads->since_unix_ns, 0),
                        .process_cpu = look_.process_cpu_ns,
                        .main_thread = report_.identity.pid,
                        .throttling = look_.throttling,
                        .gil_is_held = look_.gil_is_held,
                        .is_quiet = Silence(last_event) >= kStuckNs,
                        .threads_left_out = look_.threads_left_out};
    for (const ThreadState& thread : look_.threads) {
      if (thread.id == states.main_thread) Add(thread, states);
    }
    for (const ThreadState& thread : look_.threads) {
      if (thread.id != states.main_thread) Add(thread, states);
    }
    std::ranges::stable_sort(states.groups, {}, [](const ThreadGroup& group) {
      return std::pair(group.verdict, group.verdict == ThreadVerdict::kBusy ? -group.cpu : 0);
    });
    return states;
  }

 private:
  // No longer than the events were recorded, and unknown if some were lost.
  int64_t Silence(int64_t last_event) const { return has_gaps_ || end_ < last_event ? 0 : end_ - last_event; }

  void Follow(const Track& track, Doings& doings) {
    for (uint32_t i = 0; i < track.size() && track.start[i] <= now_; ++i) {
      const Label& label = symbols_.label(track.label[i]);
      const std::string_view name = symbols_.text(label.name);
      has_gaps_ |= name.starts_with("fleetprof shed ");
      // One that began before a flight recorder's window counts as unfinished too, however long ago it ended.
      const bool is_open = track.end(i) > (label.unfinished ? end_ - kStuckNs / 2 : now_);
      doings.last_event = std::max(doings.last_event, is_open ? track.start[i] : track.end(i));
      if (!is_open || now_ - kStuckNs < track.start[i] || label.kind == Kind::kPython) continue;
      // An event loop rightly rests while its requests are open.
      if (track.kind == TrackKind::kAsync && label.kind != Kind::kCollective) continue;
      // This begins as the last one ends, whether or not training goes on.
      if (name == xplane::kOptimizerStep) continue;
      // A step that is unfinished is not marked as one.
      const bool is_work = label.kind != Kind::kScope || step_names_.contains(label.name);
      doings.range = std::max(doings.range, is_work ? ThreadContext::kWork : ThreadContext::kScope);
      if (label.kind == Kind::kCollective) doings.range = ThreadContext::kCollective;
      doings.range_name = ShortName(name);
      doings.where = {track.start[i] - process_.begin, track.duration[i]};
    }
  }

  void Add(const ThreadState& thread, ThreadStates& states) {
    const Doings& doings = doings_[thread.id];
    const bool has_operators = std::ranges::any_of(report_.sources, [](const SourceReport& source) {
      return source.name == "torch" && source.state == SourceState::kRecorded;
    });
    const ThreadContext context{states.span, has_operators ? Silence(std::max(doings.last_event, start_)) : 0,
                                doings.range};
    const ThreadVerdict verdict = Judge(look_, thread, context);
    const int64_t unmoved =
        verdict == ThreadVerdict::kStuck && thread.still_ns < kStuckNs ? context.silent_ns : thread.still_ns;
    // Each busy thread has a row of its own.
    const auto [entry, added] =
        groups_.try_emplace({verdict, verdict == ThreadVerdict::kBusy ? thread.id : thread.holder, thread.wait,
                             thread.stack, doings.range_name},
                            states.groups.size());
    if (added) {
      ThreadGroup& group = states.groups.emplace_back(ThreadGroup{.verdict = verdict,
                                                                  .wait = DescribeWait(look_, thread),
                                                                  .place = DescribePlace(look_, thread),
                                                                  .range = doings.range_name,
                                                                  .unmoved = unmoved,
                                                                  .silent = context.silent_ns});
      if (thread.stack) group.stack = *look_.StackOf(thread);
      if (doings.range != ThreadContext::kNoRange) group.where = doings.where;
      if (group.where && group.place.empty()) group.place = "inside " + group.range;
    }
    ThreadGroup& group = states.groups[entry->second];
    group.threads.push_back(thread);
    group.cpu = std::min(group.cpu, INT64_MAX - thread.cpu_ns) + thread.cpu_ns;
    group.unmoved = std::min(group.unmoved, unmoved);
  }

  const Symbols& symbols_;
  const Process& process_;
  const CaptureReport& report_;
  const ThreadsLook& look_;
  const int64_t start_;
  const int64_t now_;
  const int64_t end_;  // The earlier of that and the end of the trace.
  std::set<StringId> step_names_;
  bool has_gaps_ = false;  // Events were dropped, or the flight recorder shed some.
  std::map<int64_t, Doings> doings_;
  std::map<std::tuple<ThreadVerdict, int64_t, Wait, std::optional<uint32_t>, std::string>, size_t> groups_;
};

bool IsStuck(const ThreadGroup& group) { return group.verdict == ThreadVerdict::kStuck; }
bool IsStuck(const ThreadStates& states) { return !states.groups.empty() && IsStuck(states.groups[0]); }
bool KeepsGil(const ThreadStates& states) { return states.gil_is_held && states.is_quiet; }

const ThreadGroup* MainGroup(const ThreadStates& states) {
  const auto found = std::ranges::find(states.groups, states.main_thread,
                                       [](const ThreadGroup& group) { return group.threads[0].id; });
  return found != states.groups.end() ? &*found : nullptr;
}

// "in load (data.py:7)", or failing that "waiting to read".
std::string Situation(const ThreadGroup& group) { return group.place.empty() ? group.wait : group.place; }

Finding DescribeStuck(const ThreadStates& states, const ThreadGroup& group) {
  const size_t others = group.threads.size() - 1;
  std::string evidence = StrCat(others > 0 ? "Each is " : "It is ", group.wait, ", and has ",
                                group.threads[0].still_ns >= kStuckNs ? "not run" : "run no operator", " for at least ",
                                Time(group.unmoved), ".");
  if (group.where && !group.stack.frames.empty()) StrAppend(&evidence, " It is inside ", group.range, ".");
  if (states.after_end < 0) StrAppend(&evidence, " That was ", Time(-states.after_end), " before the capture ended.");
  return {.id = "stuck",
          .text = StrCat(DescribeThread(group.threads[0]),
                         others > 0 ? StrCat(" and ", FormatCount(others, "other thread"), " are") : " is", " stuck ",
                         Situation(group), "."),
          .evidence = evidence,
          .where = group.where,
          .weight = kStuckWeight};
}

Finding DescribeHeldGil(const ThreadStates& states) {
  const auto busiest = std::ranges::max_element(states.groups, {}, &ThreadGroup::cpu);
  std::string evidence = "No thread is busy, so the one that has it waits in native code.";
  if (busiest != states.groups.end() && busiest->verdict == ThreadVerdict::kBusy) {
    evidence = StrCat("The likeliest is ", DescribeThread(busiest->threads[0]), ", which ran for ", Time(busiest->cpu),
                      " of ", Time(states.span), busiest->place.empty() ? "" : ", ", busiest->place, ".");
  }
  return {.id = "gil_held",
          .text = "A thread keeps Python's GIL, so no other can run Python, and there are no stacks.",
          .evidence = evidence,
          .weight = kStuckWeight};
}

// "rank 0, rank 1 and 5 more".
std::string ListPeers(std::span<const Peer> peers, const std::vector<size_t>& members) {
  std::string text;
  for (size_t i = 0; i < std::min(members.size(), kMostNamed); ++i)
    StrAppend(&text, i == 0 ? "" : i + 1 == members.size() ? " and " : ", ", peers[members[i]].name);
  if (members.size() > kMostNamed) StrAppend(&text, " and ", FormatCount(members.size() - kMostNamed), " more");
  return text;
}

}  // namespace

std::shared_ptr<const ThreadStates> JudgeThreads(const Symbols& symbols, const Process& process) {
  if (!process.report || process.report->threads == nullptr) return nullptr;
  // A hang may be over by the end, so the last look counts only if none shows one.
  std::optional<ThreadStates> chosen;
  for (const ThreadsLook& look : process.report->threads->looks) {
    ThreadStates states = Judgement(symbols, process, look).Run();
    const auto shows_hang = [](const ThreadStates& some) { return IsStuck(some) || KeepsGil(some); };
    if (!chosen || shows_hang(states) || !shows_hang(*chosen)) chosen = std::move(states);
  }
  return std::make_shared<ThreadStates>(*std::move(chosen));
}

std::vector<Finding> FindStuckThreads(const ThreadStates& states) {
  std::vector<Finding> found;
  if (KeepsGil(states)) found.push_back(DescribeHeldGil(states));
  for (const ThreadGroup& group : states.groups) {
    if (IsStuck(group) && found.size() < kMostFindings) found.push_back(DescribeStuck(states, group));
  }
  const ThreadGroup* const main = MainGroup(states);
  if (found.empty() && states.is_quiet && main != nullptr && main->verdict == ThreadVerdict::kBusy &&
      main->silent >= kStuckNs && !main->place.empty()) {
    found.push_back(
        {.id = "busy_without_operators",
         .text = StrCat("The main thread is busy ", main->place, ", and has begun no operator for ", Time(main->silent),
                        "."),
         .evidence = StrCat("It ran for ", Time(main->cpu), " of ", Time(states.span),
                            main->cpu < states.span / 4
                                ? ", so it mostly waits, perhaps for a processor."
                                : ". A wait for a device spins like this, and so does a loop that never ends."),
         .where = main->where,
         .weight = Share(main->silent, states.span)});
  }
  if (const std::optional<Throttling>& limit = states.throttling; limit && limit->throttled_periods > 0) {
    const double share = std::min(Share(limit->throttled_periods, limit->periods), 1.0);
    found.push_back({.id = "throttled",
                     .text = StrCat("Its CPU quota stopped the process in ", FormatShare(share), " of the periods."),
                     .evidence = absl::StrFormat("The cgroup may use %.3g cores, and was throttled for %s in %s of %s. "
                                                 "Raise the limit, or run fewer threads.",
                                                 limit->cores, Time(limit->throttled_ns),
                                                 FormatCount(static_cast<uint64_t>(limit->throttled_periods)),
                                                 FormatCount(static_cast<uint64_t>(limit->periods), "period")),
                     .weight = share});
  }
  return found;
}

Whereabouts WhereaboutsOf(const ThreadStates& states) {
  if (KeepsGil(states)) return {.is_stuck = true, .place = "with a thread that keeps Python's GIL"};
  if (IsStuck(states)) return {.is_stuck = true, .place = Situation(states.groups[0])};
  const ThreadGroup* const main = MainGroup(states);
  if (main == nullptr) return {.place = "not stuck"};
  return {.place = StrCat(main->verdict == ThreadVerdict::kBusy ? "busy" : main->wait, main->place.empty() ? "" : " ",
                          main->place)};
}

std::optional<PeerFinding> FindStuckPeers(std::span<const Peer> peers) {
  const bool only_ranks = std::ranges::count(peers, true, &Peer::has_rank) > 1;
  std::map<Whereabouts, std::vector<size_t>> by_place;
  size_t compared = 0;
  for (size_t i = 0; i < peers.size(); ++i) {
    if (!*peers[i].whereabouts || (only_ranks && !peers[i].has_rank)) continue;
    by_place[**peers[i].whereabouts].push_back(i);
    ++compared;
  }
  std::vector<std::pair<Whereabouts, std::vector<size_t>>> places(by_place.begin(), by_place.end());
  std::ranges::stable_sort(places, std::greater(),
                           [](const auto& place) { return std::pair(place.first.is_stuck, place.second.size()); });
  if (compared < 2 || !places[0].first.is_stuck) return std::nullopt;

  const auto& [common, members] = places[0];
  const std::string_view noun = only_ranks ? " ranks" : " processes";
  PeerFinding result{.finding = {.id = "stuck_peers", .weight = kStuckWeight}, .peer = members[0]};
  if (places.size() == 1) {
    result.finding.text =
        StrCat(compared == 2 ? "Both" : "All " + FormatCount(compared), noun, " are stuck ", common.place, ".");
    result.finding.evidence = "They wait for each other, or for something that is not in this run.";
    return result;
  }
  std::vector<size_t> others;
  std::vector<std::string> sentences;
  for (const auto& [where, some] : std::span(places).subspan(1)) {
    others.insert(others.end(), some.begin(), some.end());
    if (sentences.size() == kMostNamed) continue;
    sentences.push_back(StrCat(ListPeers(peers, some), some.size() > 1 ? " are " : " is ",
                               where.is_stuck ? "stuck " : "", where.place, "."));
  }
  result.finding.text = StrCat(
      members.size() == 1 ? StrCat(peers[members[0]].name, " is")
                          : StrCat(FormatCount(members.size()), " of ", FormatCount(compared), noun, " are"),
      " stuck ", common.place, ", and ", ListPeers(peers, others), others.size() > 1 ? " are" : " is", " elsewhere.");
  result.finding.evidence = absl::StrJoin(sentences, " ");
  if (others.size() < members.size()) result.peer = others[0];
  return result;
}

}  // namespace fleetprof::trace
