#include "hub/fleet/schedule.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "hub/hashing.h"
#include "hub/http/json.h"

namespace fleetprof::hub {
namespace {

constexpr std::string_view kFolder = "fleetprof/schedule";
// Another hub's clock may be behind.
constexpr int64_t kSlotsKept = 10;

absl::Duration SlotStart(const Schedule& schedule) {
  return absl::Floor(absl::Now() - absl::UnixEpoch(), schedule.period);
}

// ALREADY_EXISTS if another hub was quicker.
absl::Status ClaimSlot(const Schedule& schedule, client::Store& store, const Fleet& fleet) {
  // A hub with other targets, or another period, has slots of its own.
  const std::string own = Fingerprint(absl::StrCat(absl::StrJoin(fleet.discovery().targets, " "), " ",
                                                   absl::FormatDuration(schedule.period)))
                              .substr(0, 8);
  const auto name_at = [&](absl::Duration start) {
    return absl::StrCat(own, "-", absl::ToInt64Milliseconds(start), ".json");
  };
  const absl::Duration start = SlotStart(schedule);
  absl::Status claimed =
      store.Create(absl::StrCat(kFolder, "/", name_at(start)), Json::Object({{"version", 1}}).text());
  if (!claimed.ok()) return claimed;
  for (const client::StoreEntry& file : store.List(kFolder).value_or(std::vector<client::StoreEntry>())) {
    if (file.name.starts_with(own) && file.name < name_at(start - kSlotsKept * schedule.period))
      store.Delete(absl::StrCat(kFolder, "/", file.name)).IgnoreError();  // The next slot tries again.
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CaptureOnSchedule(const Schedule& schedule, client::Store& store, const Fleet& fleet, Captures& captures,
                               const std::stop_token& stop) {
  const absl::Status claimed = ClaimSlot(schedule, store, fleet);
  if (!claimed.ok()) return absl::IsAlreadyExists(claimed) ? absl::OkStatus() : claimed;
  absl::StatusOr<std::vector<client::Process>> found = fleet.Find(schedule.sample, stop);
  if (stop.stop_requested()) return absl::OkStatus();
  if (!found.ok()) return found.status();
  if (std::ranges::none_of(*found, [](const client::Process& process) { return process.error.ok(); }))
    return found->empty() ? absl::NotFoundError("there is no process to capture") : found->front().error;
  return captures.Start({"schedule", *std::move(found), schedule.session, {"scheduled"}}).status();
}

absl::Duration UntilNextSlot(const Schedule& schedule) {
  return absl::UnixEpoch() + SlotStart(schedule) + schedule.period - absl::Now();
}

}  // namespace fleetprof::hub
