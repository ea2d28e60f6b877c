#include "agent/session/triggers.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace fleetprof::agent {
namespace {

constexpr size_t kRemembered = 16;

trace::Trigger MakeTrigger(const Sighting& sighting, const local::TriggerSettings& settings, int64_t time_limit) {
  using trace::TriggerKind;
  const int64_t until = sighting.end_unix_ns + std::min(settings.after, time_limit / 2);
  return {.id = absl::StrCat("trigger-", absl::Hex(UnixNanos()), "-", absl::Hex(MonotonicNanos() & 0xFFFFFF), "-",
                             getpid()),
          .kind = sighting.rule.empty() ? TriggerKind::kCall
                  : sighting.is_open    ? TriggerKind::kHang
                                        : TriggerKind::kSlow,
          .rule = std::string(sighting.rule),
          .name = std::string(sighting.name.substr(0, kMaxTriggerNameBytes)),
          .thread_id = sighting.thread_id,
          .start_unix_ns = sighting.start_unix_ns,
          .end_unix_ns = sighting.end_unix_ns,
          .limit_ns = sighting.limit_ns,
          .median_ns = sighting.median_ns,
          .from_unix_ns = std::clamp(sighting.start_unix_ns - settings.before, until - time_limit, until - 1),
          .until_unix_ns = until};
}

}  // namespace

void Triggers::Finish() {
  if (keeping_.valid()) keeping_.wait();
}

void Triggers::Set(local::TriggerSettings settings) {
  const std::lock_guard lock(mutex_);
  status_.settings = std::move(settings);
}

TriggerStatus Triggers::Status() const {
  const std::lock_guard lock(mutex_);
  return StatusLocked();
}

TriggerStatus Triggers::StatusLocked() const {
  TriggerStatus status = status_;
  status.kept = static_cast<uint32_t>(std::ranges::count_if(fired_, &Fired::is_kept));
  return status;
}

bool Triggers::Offer(const Sighting& sighting) {
  const int64_t now = MonotonicNanos();
  std::unique_lock lock(mutex_);
  // Within the last one's window it is in that snapshot already.
  const bool is_early = now < std::max(fired_ns_ + status_.settings.interval, window_ends_ns_);
  if (status_.fired > 0 && (is_early || IsBusy(keeping_))) {
    status_.suppressed += sighting.is_repeat ? 0 : 1;
    suppressed_since_ += sighting.is_repeat ? 0 : 1;
    return false;
  }
  trace::Trigger trigger = MakeTrigger(sighting, status_.settings, core_.settings.time_limit);
  trigger.suppressed = std::exchange(suppressed_since_, 0);
  fired_ns_ = now;
  window_ends_ns_ = now + (trigger.until_unix_ns - UnixNanos());
  const uint64_t number = ++status_.fired;
  if (fired_.size() >= kRemembered) fired_.erase(std::ranges::find(fired_, false, &Fired::is_kept));
  fired_.push_back({trigger, number});
  Survives([&] {
    keeping_ = {};
    keeping_ = core_.host.Run("fleetprof-keep", [this, number, trigger] {
      bool is_kept = false;
      Survives([&] { is_kept = keep_(trigger); });
      Announce(number, trigger.id, is_kept);
    });
  });
  if (keeping_.valid()) return true;
  lock.unlock();
  Announce(number, trigger.id, false);
  return true;
}

void Triggers::OfferCalls() {
  calls_.Empty([&](const CallBox::Call& call) {
    Offer(
        {.name = call.reason, .thread_id = call.thread_id, .start_unix_ns = call.unix_ns, .end_unix_ns = call.unix_ns});
  });
  if (const uint64_t missed = calls_.TakeMissed(); missed > 0) {
    const std::lock_guard lock(mutex_);
    status_.suppressed += missed;
    suppressed_since_ += missed;
  }
}

// Only now, so that whoever hears of it finds its session.
void Triggers::Announce(uint64_t number, std::string_view id, bool is_kept) {
  if (!is_kept) Forget(id, false);
  const std::lock_guard lock(mutex_);
  announced_ = number;
  changed_.notify_all();
}

void Triggers::Forget(std::string_view id, bool was_collected) {
  const std::lock_guard lock(mutex_);
  for (Fired& fired : fired_) {
    if (fired.trigger.id == id && std::exchange(fired.is_kept, false) && !was_collected) ++status_.discarded;
  }
}

bool Triggers::HasUncollected(int64_t since_unix_ns) const {
  if (!calls_.is_empty()) return true;
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(
      fired_, [&](const Fired& fired) { return fired.is_kept && fired.trigger.end_unix_ns >= since_unix_ns; });
}

std::vector<trace::Trigger> Triggers::Between(int64_t from_unix_ns, int64_t until_unix_ns) const {
  const std::lock_guard lock(mutex_);
  std::vector<trace::Trigger> found;
  for (const Fired& fired : fired_) {
    if (fired.trigger.end_unix_ns >= from_unix_ns && fired.trigger.start_unix_ns <= until_unix_ns)
      found.push_back(fired.trigger);
  }
  return found;
}

TriggerNews Triggers::Await(std::optional<uint64_t> cursor, int64_t wait_ns) {
  std::unique_lock lock(mutex_);
  if (cursor) changed_.wait_for(lock, std::chrono::nanoseconds(wait_ns), [&] { return announced_ > *cursor; });
  TriggerNews news{.cursor = announced_, .status = StatusLocked()};
  for (const Fired& fired : fired_) {
    if (fired.number <= announced_ && (cursor ? fired.number > *cursor : fired.is_kept))
      news.triggers.push_back(fired.trigger);
  }
  return news;
}

}  // namespace fleetprof::agent
