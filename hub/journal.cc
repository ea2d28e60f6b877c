#include "hub/journal.h"

#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "hub/hashing.h"
#include "hub/http/fields.h"

namespace fleetprof::hub {
namespace {

constexpr std::string_view kFolder = "fleetprof/journal";
constexpr uint64_t kVersion = 1;
constexpr uint64_t kMaxEntryBytes = 16 << 20;
constexpr size_t kProcessesShown = 100;

Json Describe(const Action& action, uint64_t unix_ms) {
  return Json::Object({{"version", kVersion},
                       {"unix_ms", unix_ms},
                       {"user", action.user},
                       {"action", action.verb},
                       {"run", action.run},
                       {"detail", action.detail},
                       {"processes", action.processes}});
}

Json Parse(std::string_view text, std::string_view path) {
  Fields fields(text);
  Action action = {fields.Text("user").value_or(""), fields.Text("action").value_or(""),
                   fields.Text("run").value_or(""), fields.Text("detail").value_or(""),
                   fields.Texts("processes").value_or(std::vector<std::string>())};
  if (action.processes.size() > kProcessesShown) action.processes.resize(kProcessesShown);
  if (fields.Count("version") != kVersion || !fields.status().ok())
    action = {.verb = "unknown", .detail = absl::StrCat(path, " is damaged, or a newer fleetprof wrote it")};
  return Describe(action, fields.Count("unix_ms").value_or(0));
}

}  // namespace

void Journal::Record(const Action& action) {
  const absl::Time now = absl::Now();
  say_(absl::StrCat(absl::FormatTime("%Y-%m-%dT%H:%M:%SZ ", now, absl::UTCTimeZone()), action.user, ": ", action.verb,
                    " ", action.run, action.detail.empty() ? "" : ": ", action.detail));
  const std::string path = absl::StrCat(kFolder, absl::FormatTime("/%Y-%m-%d/", now, absl::UTCTimeZone()),
                                        absl::ToUnixNanos(now), "-", RandomName().substr(0, 8), ".json");
  const absl::Status stored = store_.Create(path, Describe(action, absl::ToUnixMillis(now)).text() + "\n");
  if (!stored.ok()) Fault("journal", stored);
}

void Journal::Fault(std::string_view task, const absl::Status& status) {
  metrics_.Add(Metric::kFaults, absl::StrCat("task=\"", task, "\""));
  say_(absl::StrCat(task, " failed: ", status.message()));
}

absl::StatusOr<Json> Journal::Newest(size_t count) {
  const std::scoped_lock lock(mutex_);
  const absl::StatusOr<std::vector<client::StoreEntry>> days = store_.List(kFolder);
  if (!days.ok()) return days.status();
  std::map<std::string, Json> newest;
  for (const client::StoreEntry& day : std::views::reverse(*days)) {
    if (newest.size() == count || !day.is_folder) continue;
    const absl::StatusOr<std::vector<client::StoreEntry>> files = store_.List(absl::StrCat(kFolder, "/", day.name));
    if (!files.ok()) return files.status();
    for (const client::StoreEntry& file : std::views::reverse(*files) | std::views::take(count - newest.size())) {
      const std::string path = absl::StrCat(kFolder, "/", day.name, "/", file.name);
      if (newest.insert(last_read_.extract(path)).inserted) continue;
      const absl::StatusOr<std::string> text = store_.Read(path, 0, kMaxEntryBytes);
      if (!text.ok()) return text.status();
      newest[path] = Parse(*text, path);
    }
  }
  last_read_ = std::move(newest);
  return Json::List(last_read_ | std::views::values | std::views::reverse);
}

}  // namespace fleetprof::hub
