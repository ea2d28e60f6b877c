#include "agent/session/backing.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "local/registry.h"
#include "trace/report_json.h"

namespace fleetprof::agent {

bool IsForkedChild() {
  constexpr uint32_t kForkedWithoutExec = 0x40;  // In the seventh field after the name.
  const std::string stat = local::ReadSmallFile("/proc/self/stat");
  const std::vector<std::string_view> fields =
      absl::StrSplit(std::string_view(stat).substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
  uint32_t flags = 0;
  return fields.size() > 6 && absl::SimpleAtoi(fields[6], &flags) && (flags & kForkedWithoutExec) != 0;
}

absl::StatusOr<std::unique_ptr<RingFile>> CreateRingFile(Core& core, uint64_t bytes) {
  const std::string folder = core.host.RuntimeFolder();
  if (folder.empty()) return absl::NotFoundError("the process has no runtime folder");
  RemoveOldRings(folder, core.settings.keep);
  return RingFile::Create(folder, core.host.Key(), bytes);
}

const std::string& Description::Text() {
  if (!text_.empty() && MonotonicNanos() - made_ns_ < 1'000'000'000) return text_;
  made_ns_ = MonotonicNanos();
  trace::CaptureReport report{.identity = core_.Identity()};
  for (size_t index = 0; index < kSourceCount; ++index) {
    const auto id = static_cast<SourceId>(index);
    if ((sources_ & Bit(id)) == 0) continue;
    const absl::Status status = lease_.Outcome(id).status;
    const trace::SourceState failure =
        absl::IsUnavailable(status) ? trace::SourceState::kUnavailable : trace::SourceState::kFailed;
    report.sources.push_back({core_.SourceName(index), status.ok() ? trace::SourceState::kRecorded : failure,
                              std::string(status.message().substr(0, 200))});
  }
  amend_(report);
  constexpr size_t kRoom = sizeof(RingHeader::State::report);
  while ((text_ = trace::ToJsonText(report)).size() > kRoom && !report.triggers.empty())
    report.triggers.erase(report.triggers.begin());
  if (text_.size() <= kRoom) return text_;
  report.identity.labels = {{"fleetprof_labels_dropped", "true"}};
  return text_ = trace::ToJsonText(report);
}

}  // namespace fleetprof::agent
