#include "trace/analysis/delays.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "trace/model/wording.h"

namespace fleetprof::trace {
namespace {

using absl::StrCat;

constexpr size_t kDelaysKept = 5;
// A loss counts from this share of the delay. A culprit has lost more, and no other process nearly as much as it has.
constexpr double kLeastShare = 0.25;
constexpr double kCulpritsShare = 0.4;
constexpr double kMostForOthers = 0.6;

// Triggers whose ranges overlap.
struct Moment {
  const Trigger* trigger = nullptr;
  size_t trigger_process = 0;
  size_t triggers = 0;
  std::set<size_t> triggered;
  int64_t start = 0, end = 0;
};

// How much longer the range took than it should have.
int64_t LostBy(const Trigger& trigger) {
  const int64_t length = std::max<int64_t>(trigger.end_unix_ns - trigger.start_unix_ns, 0);
  const int64_t usual =
      trigger.median_ns > 0 || trigger.kind == TriggerKind::kHang ? trigger.median_ns : trigger.limit_ns;
  return length - std::clamp<int64_t>(usual, 0, length);
}

auto Gravity(const Trigger& trigger) {
  return std::tuple(trigger.kind == TriggerKind::kCrash, trigger.kind == TriggerKind::kHang, LostBy(trigger));
}

std::vector<Moment> FindMoments(std::span<const Stalls> processes) {
  std::vector<Moment> singles;
  std::set<std::string_view> crashes;
  for (size_t p = 0; p < processes.size(); ++p) {
    for (const Trigger& trigger : processes[p].triggers) {
      if (trigger.kind == TriggerKind::kCrash) {
        // The process that followed may tell of it too, but only the dead one has events from before it.
        if (processes[p].begin > trigger.end_unix_ns || !crashes.insert(trigger.id).second) continue;
      }
      // A hang goes on after it is noticed. A call says only that something came before it.
      const int64_t start = trigger.kind == TriggerKind::kCall ? trigger.from_unix_ns : trigger.start_unix_ns;
      const int64_t end = trigger.kind == TriggerKind::kHang ? trigger.until_unix_ns : trigger.end_unix_ns;
      singles.push_back({&trigger, p, 1, {p}, start, std::max(end, trigger.end_unix_ns)});
    }
  }
  std::ranges::stable_sort(singles, std::greater(), [](const Moment& moment) { return Gravity(*moment.trigger); });
  std::vector<Moment> moments;
  for (const Moment& single : singles) {
    const auto same = std::ranges::find_if(moments, [&](const Moment& moment) {
      return moment.trigger->kind != TriggerKind::kCrash && single.start <= moment.end && single.end >= moment.start;
    });
    if (same == moments.end()) {
      if (moments.size() < kDelaysKept) moments.push_back(single);
      continue;
    }
    // One process may be in a run twice.
    if (single.trigger->id != same->trigger->id) ++same->triggers;
    same->triggered.insert(single.trigger_process);
    if (single.trigger->kind == TriggerKind::kCall) continue;
    same->start = std::min(same->start, single.start);
    same->end = std::max(same->end, single.end);
  }
  return moments;
}

// What a process lost in a moment.
struct Loss {
  size_t process = 0;
  const Stall* stall = nullptr;
  int64_t amount = 0;
  bool is_spread = false;  // Over many names, of which the stall has the most.
};

// Nothing, unless most of the stall can lie in the moment.
int64_t Within(const Stall& stall, const Moment& moment) {
  const int64_t start = std::max(stall.from, moment.start), end = std::min(stall.until, moment.end);
  return start < end && end - start >= stall.excess / 2 ? std::min(stall.excess, end - start) : 0;
}

template <typename Chooser>
Loss Largest(std::span<const Stalls> processes, size_t process, const Moment& moment, Chooser chosen) {
  Loss loss = {process};
  for (const Stall& stall : processes[process].stalls) {
    if (const int64_t amount = Within(stall, moment); amount > loss.amount && chosen(stall))
      loss = {process, &stall, amount};
  }
  return loss;
}

Loss OwnLoss(std::span<const Stalls> processes, size_t process, const Moment& moment) {
  // Without collectives, the threads of a server have nothing to do with each other's requests.
  const Stalls& own = processes[process];
  const auto is_meant = [&](const Stall& stall) {
    const auto on_its_thread = [&](const Trigger& trigger) { return trigger.thread_id == stall.thread_id; };
    const auto has_stalls = [&](const Trigger& trigger) {
      return std::ranges::count(own.stalls, trigger.thread_id, &Stall::thread_id) > 0;
    };
    return own.has_collectives || std::ranges::any_of(own.triggers, on_its_thread) ||
           std::ranges::none_of(own.triggers, has_stalls);
  };
  Loss loss = Largest(processes, process, moment,
                      [&](const Stall& stall) { return stall.on_main_thread && !stall.is_waiting && is_meant(stall); });
  // The main thread may only have been waiting: anywhere for a device, and outside operators for another thread.
  const bool in_operator = loss.stall != nullptr && loss.stall->kind == Kind::kOperator;
  const Loss beside = Largest(processes, process, moment, [&](const Stall& stall) {
    if (stall.on_main_thread || stall.is_waiting || !stall.kind) return false;
    return IsDeviceWork(*stall.kind) ||
           (stall.kind == Kind::kOperator && !in_operator && own.has_collectives && loss.amount >= stall.excess / 2);
  });
  if (beside.stall != nullptr && beside.amount >= loss.amount / 2) return beside;
  if (loss.stall == nullptr) return loss;
  const int64_t in_all = std::min(loss.stall->round_excess, moment.end - moment.start);
  return in_all / 2 > loss.amount ? Loss{process, loss.stall, in_all / 2, true} : loss;
}

std::string Place(const Stall& stall) {
  if (!stall.kind) return "outside any traced range";
  return StrCat("in ", ShortName(stall.name), stall.kind == Kind::kStep ? ", outside any traced call" : "");
}

std::string Against(const Stall& stall) {
  if (!stall.usual) return StrCat(Time(stall.time), ", and the trace has too little to tell what is usual");
  if (*stall.usual == 0) return StrCat(Time(stall.time), ", where it usually spends none");
  return StrCat(Time(stall.time), ", against a usual ", Time(*stall.usual));
}

class Judge {
 public:
  Judge(std::span<const Stalls> processes, const Moment& moment)
      : processes_(processes), moment_(moment), trigger_(*moment.trigger) {
    delay_ = {.trigger = trigger_,
              .trigger_process = moment.trigger_process,
              .triggers = moment.triggers,
              .process = moment.trigger_process,
              .start_unix_ns = trigger_.start_unix_ns,
              .duration = std::max<int64_t>(trigger_.end_unix_ns - trigger_.start_unix_ns, 0)};
  }

  Delay Run() && {
    if (trigger_.kind == TriggerKind::kCrash) {
      ExplainCrash();
      return std::move(delay_);
    }
    Measure();
    const bool stands_out =
        !losses_.empty() && (losses_.size() == 1 || static_cast<double>(losses_[1].amount) <
                                                        kMostForOthers * static_cast<double>(losses_[0].amount));
    const double enough = compared_ > 1 ? kCulpritsShare * static_cast<double>(LostBy(trigger_)) : 0;
    stands_out&& static_cast<double>(losses_[0].amount) >= enough ? Accuse(losses_[0]) : AccuseNobody();
    absl::StrAppend(&delay_.evidence, delay_.evidence.empty() ? "" : " ", "On ", NameOf(moment_.trigger_process), ", ",
                    DescribeTrigger(trigger_), ".");
    if (moment_.triggers > 1) absl::StrAppend(&delay_.evidence, " ", moment_.triggers, " triggers fired in all.");
    return std::move(delay_);
  }

 private:
  const std::string& NameOf(size_t process) const { return processes_[process].name; }

  void PointAt(size_t process, const Stall& stall) {
    delay_.process = process;
    delay_.start_unix_ns = stall.slice_start;
    delay_.duration = stall.slice_duration;
  }

  void ExplainCrash() {
    const Stalls& dead = processes_[moment_.trigger_process];
    delay_.culprit = moment_.trigger_process;
    delay_.cause = dead.last;
    delay_.text = StrCat(dead.name, " died", dead.last ? StrCat(" in ", ShortName(dead.last->name)) : "", ".");
    delay_.evidence = dead.last
                          ? StrCat("Its main thread had been there for at least ", Time(dead.last->slice_duration), ".")
                          : "Its main thread was in no traced range.";
    absl::StrAppend(&delay_.evidence, " Its ring was recovered, and does not tell what ended it.");
    if (dead.last) PointAt(moment_.trigger_process, *dead.last);
  }

  // A call has no length to explain. So a stall must be far beyond all else that its process has.
  int64_t LeastFor(const Loss& loss) const {
    if (trigger_.kind != TriggerKind::kCall)
      return static_cast<int64_t>(kLeastShare * static_cast<double>(LostBy(trigger_)));
    if (loss.stall == nullptr || !loss.stall->kind || !loss.stall->usual) return INT64_MAX;
    int64_t next = *loss.stall->usual;
    for (const Stall& other : processes_[loss.process].stalls) {
      if (&other != loss.stall && other.kind && other.on_main_thread && !other.is_waiting)
        next = std::max(next, other.excess);
    }
    return std::min(next, INT64_MAX / 4) * 4;
  }

  void Measure() {
    const bool coupled =
        std::ranges::any_of(moment_.triggered, [&](size_t process) { return processes_[process].has_collectives; });
    // A process that is in the run twice counts once.
    std::map<std::tuple<std::string_view, int64_t, std::optional<int64_t>>, std::pair<Loss, Loss>> by_identity;
    for (size_t p = 0; p < processes_.size(); ++p) {
      const Stalls& process = processes_[p];
      if (!moment_.triggered.contains(p) && !(coupled && process.has_collectives)) continue;
      if (process.begin > moment_.end) continue;
      auto& [own, waited] = by_identity[{process.identity.host, process.identity.pid, process.identity.rank}];
      if (const Loss loss = OwnLoss(processes_, p, moment_); loss.amount > own.amount) own = loss;
      const Loss wait = Largest(processes_, p, moment_, [](const Stall& stall) { return stall.is_waiting; });
      if (wait.amount > waited.amount) waited = wait;
    }
    compared_ = by_identity.size();
    for (const auto& [identity, both] : by_identity) {
      const auto& [own, waited] = both;
      if (own.stall != nullptr && own.amount >= LeastFor(own)) losses_.push_back(own);
      if (waited.stall != nullptr && waited.amount >= std::max(own.amount, LostBy(trigger_) / 4))
        waits_.push_back(waited);
    }
    std::ranges::stable_sort(losses_, std::greater(), &Loss::amount);
    std::ranges::stable_sort(waits_, std::greater(), &Loss::amount);
    if (coupled) TakeTheCommonForWaiting();
  }

  // Where the collectives run on devices that were not traced, the peers all wait in the same innocent operator.
  void TakeTheCommonForWaiting() {
    std::map<std::string_view, size_t> by_name;
    for (const Loss& loss : losses_) ++by_name[loss.stall->name];
    const auto is_common = [&](const Loss& loss) {
      return by_name[loss.stall->name] >= 2 && 2 * by_name[loss.stall->name] > compared_;
    };
    const auto odd = std::ranges::find_if_not(losses_, is_common);
    if (odd == losses_.end() ||
        static_cast<double>(odd->amount) < kMostForOthers * static_cast<double>(losses_[0].amount))
      return;
    std::ranges::copy_if(losses_, std::back_inserter(waits_), is_common);
    std::vector<Loss> rest;
    std::ranges::remove_copy_if(losses_, std::back_inserter(rest), is_common);
    losses_ = std::move(rest);
  }

  void Accuse(const Loss& loss) {
    const Stall& stall = *loss.stall;
    const std::string& name = NameOf(loss.process);
    delay_.culprit = loss.process;
    delay_.cause = stall;
    PointAt(loss.process, stall);
    const std::string_view blame = compared_ > 1 && trigger_.kind != TriggerKind::kCall ? " caused the delay: it" : "";
    if (loss.is_spread) {
      delay_.text =
          StrCat(name, blame, " lost ", Time(stall.round_excess), " over many calls, the most ", Place(stall), ".");
    } else if (stall.unfinished) {
      delay_.text = StrCat(name, " is stuck ", Place(stall), ".");
    } else {
      delay_.text = StrCat(name, blame, " lost ", Time(stall.excess), " ", Place(stall), ".");
    }
    delay_.evidence = StrCat("There it spent ", stall.unfinished ? "at least " : "", Against(stall), ".");
    std::erase_if(waits_, [&](const Loss& wait) { return wait.process == loss.process; });
    if (waits_.empty()) return;
    absl::StrAppend(&delay_.evidence, " ",
                    waits_.size() == 1 ? NameOf(waits_[0].process) : StrCat(waits_.size(), " peers"), " waited for it ",
                    Place(*waits_[0].stall), ".");
  }

  void AccuseNobody() {
    const std::string_view nobody = compared_ > 1 ? "No rank stands out" : "Nothing stands out";
    if (losses_.size() == 1) {
      const Stall& stall = *losses_[0].stall;
      delay_.text = StrCat(nobody, ": none accounts for much of the ", Time(LostBy(trigger_)), " that were lost.");
      delay_.evidence =
          StrCat(NameOf(losses_[0].process), " lost the most, ", Time(stall.excess), " ", Place(stall), ".");
    } else if (!losses_.empty()) {
      delay_.text = StrCat(nobody, ": ", losses_.size(), " of ", compared_, " lost time of their own.");
      for (const Loss& loss : std::span(losses_).first(2)) {
        absl::StrAppend(&delay_.evidence, delay_.evidence.empty() ? "" : ", and ", NameOf(loss.process), " lost ",
                        Time(loss.stall->excess), " ", Place(*loss.stall));
      }
      delay_.evidence += ".";
    } else if (!waits_.empty() && trigger_.kind != TriggerKind::kCall) {
      const Loss& wait = waits_[0];
      delay_.text = StrCat(nobody, ": the time went to waiting ", Place(*wait.stall), ".");
      delay_.evidence = StrCat("There ", NameOf(wait.process), " spent ", Against(*wait.stall),
                               ". The cause may be the network, a device, or a process that the run lacks.");
      PointAt(wait.process, *wait.stall);
    } else if (trigger_.kind == TriggerKind::kCall) {
      delay_.text = StrCat(nobody, " before the trigger.");
    } else {
      delay_.text = StrCat(nobody, ": no traced range took much longer than it usually does.");
    }
  }

  const std::span<const Stalls> processes_;
  const Moment& moment_;
  const Trigger& trigger_;
  size_t compared_ = 0;
  std::vector<Loss> losses_;  // Those that are large enough to matter, the largest first.
  std::vector<Loss> waits_;
  Delay delay_;
};

}  // namespace

std::vector<Delay> ExplainDelays(std::span<const Stalls> processes) {
  std::vector<Delay> delays;
  for (const Moment& moment : FindMoments(processes)) delays.push_back(Judge(processes, moment).Run());
  return delays;
}

std::string DescribeTrigger(const Trigger& trigger) {
  if (trigger.kind == TriggerKind::kCall)
    return StrCat("the program asked", trigger.name.empty() ? "" : ": ", trigger.name);
  if (trigger.kind == TriggerKind::kCrash) return StrCat(trigger.name.empty() ? "it" : trigger.name, " died");
  const std::string length =
      FormatDuration(static_cast<double>(trigger.end_unix_ns) - static_cast<double>(trigger.start_unix_ns));
  return StrCat(ShortName(trigger.name), trigger.kind == TriggerKind::kHang ? " was still open after " : " took ",
                length, trigger.median_ns > 0 ? ", against a median of " : ", against a limit of ",
                Time(trigger.median_ns > 0 ? trigger.median_ns : trigger.limit_ns));
}

}  // namespace fleetprof::trace
