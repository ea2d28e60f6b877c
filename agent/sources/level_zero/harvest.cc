#include "agent/sources/level_zero/harvest.h"

#include "absl/strings/str_cat.h"

namespace fleetprof::agent::level_zero {
namespace {

// By Untimed.
constexpr std::array kCauses = {
    "came through calls that are newer than this agent",
    "found no event of ours to spare",
    "signal an event whose kind the driver does not tell",
    "signal a timestamp event of the program's, which it reused before it could be read",
    "went to a list that cannot be changed safely, or whose device's timer cannot be read",
    "are in a list that was submitted again before it had run",
};

}  // namespace

void Harvest::Record(const Command& command, const Run& run, const ze_kernel_timestamp_result_t& times) {
  if (run.correlation == 0) return;
  // The other pair leaves out the time for which the command was preempted.
  DeviceRecord record{command.work, times.global.kernelStart, times.global.kernelEnd, run.correlation};
  record.work.queue = run.queue;
  log_.records().Append(record, command.kernel != nullptr ? command.kernel->name : WorkName(), run.hint);
}

bool Harvest::TryRecord(const Command& command, const Run& run) {
  ze_kernel_timestamp_result_t times{};
  const ze_result_t result = api_.zeEventQueryKernelTimestamp(command.event, &times);
  if (result == ZE_RESULT_NOT_READY) return false;
  // After any other failure the times are blank, and so the record is rejected.
  Record(command, run, Ok(result) ? times : ze_kernel_timestamp_result_t{});
  return true;
}

void Harvest::Count(Untimed cause, uint64_t commands) {
  untimed_[static_cast<size_t>(cause)] += commands;
  recorder_.Count(SourceId::kLevelZero, Loss::kRejected, commands);
}

void Harvest::CountUnknownList() {
  if (unknown_lists_++ == 0) log_.Note("Some work has no times, and could not be counted.", true);
}

std::vector<std::string> Harvest::Notes() const {
  std::vector<std::string> notes;
  for (size_t cause = 0; cause < kCauses.size(); ++cause) {
    if (untimed_[cause] > 0)
      notes.push_back(absl::StrCat(untimed_[cause], " of the rejected commands ", kCauses[cause]));
  }
  if (unknown_lists_ > 0) {
    notes.push_back(
        absl::StrCat("Lists or graphs that were recorded before the capture, or that cannot be followed, ran ",
                     unknown_lists_, unknown_lists_ == 1 ? " time" : " times"));
  }
  return notes;
}

bool Harvest::Watch(const Command& command, const Run& run, ze_context_handle_t context) {
  if (const auto earlier = watched_.find(command.event); earlier != watched_.end() && command.lenders_pool == nullptr) {
    if (!TryRecord(earlier->second)) {
      Count(Untimed::kReplayedTooOften);
      return false;
    }
    watched_.erase(earlier);
  }
  Settle(command.event);
  ze_kernel_timestamp_result_t shown{};
  const bool is_signalled = Ok(api_.zeEventQueryKernelTimestamp(command.event, &shown));
  watched_.emplace(command.event,
                   Watched{command, run, context, false, is_signalled ? std::optional(shown.global) : std::nullopt});
  return true;
}

bool Harvest::TryRecord(const Watched& watched) {
  if (ze_kernel_timestamp_result_t shown{};
      watched.last_use && Ok(api_.zeEventQueryKernelTimestamp(watched.command.event, &shown))) {
    if (shown.global.kernelEnd == watched.last_use->kernelEnd ||
        shown.global.kernelStart == watched.last_use->kernelStart)
      return false;
  }
  return TryRecord(watched.command, watched.run);
}

void Harvest::Arm(ze_event_handle_t event, bool was_submitted) {
  const auto found = watched_.find(event);
  if (found == watched_.end()) return;
  found->second.is_armed = true;
  if (!was_submitted) watched_.erase(found);
}

void Harvest::Settle(const Watched& watched) {
  if (!TryRecord(watched)) Count(Untimed::kEventReused);
}

void Harvest::Settle(ze_event_handle_t event) {
  if (const auto found = watched_.extract(event)) Settle(found.mapped());
}

void Harvest::SettleAllOf(const void* pool_or_context) {
  std::erase_if(watched_, [&](const auto& entry) {
    const bool is_meant =
        entry.second.command.lenders_pool == pool_or_context || entry.second.context == pool_or_context;
    if (is_meant) Settle(entry.second);
    return is_meant;
  });
}

uint64_t Harvest::Poll(uint32_t up_to) {
  uint64_t waiting = 0;
  std::erase_if(watched_, [&](const auto& entry) {
    const Watched& watched = entry.second;
    const bool is_done = watched.is_armed && TryRecord(watched);
    waiting += !is_done && watched.run.correlation <= up_to ? 1 : 0;
    return is_done;
  });
  return waiting;
}

void Harvest::Clear() {
  watched_ = {};
  untimed_ = {};
  unknown_lists_ = 0;
}

}  // namespace fleetprof::agent::level_zero
