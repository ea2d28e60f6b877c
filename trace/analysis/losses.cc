#include "trace/analysis/losses.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "trace/model/wording.h"

namespace fleetprof::trace {

std::vector<std::string> DescribeLosses(const Process& process) {
  std::vector<std::string> losses = process.warnings;
  if (!process.report) return losses;
  const auto add = [&](const std::string& text) {
    if (std::ranges::find(losses, text) == losses.end()) losses.push_back(text);
  };
  if (const uint64_t held = process.event_count(), recorded = process.report->delivered(); held < recorded)
    add(absl::StrCat("its files lack ", FormatCount(recorded - held, "recorded event"), ". Is a part missing?"));
  for (const std::string& warning : process.report->warnings) add(warning);
  for (const SourceReport& source : process.report->sources) {
    const auto note = [&](uint64_t count, std::string_view what) {
      if (count > 0) add(absl::StrCat("source ", source.name, ": ", FormatCount(count, "event"), " ", what));
    };
    if (source.state == SourceState::kFailed) add(absl::StrCat("source ", source.name, " failed: ", source.detail));
    if (!source.counts.dropped) add(absl::StrCat("source ", source.name, ": an unknown number of events dropped"));
    note(source.counts.dropped.value_or(0), "dropped");
    note(source.counts.overwritten, "overwritten");
    note(source.counts.rejected, "rejected");
    note(source.counts.truncated, "with text cut short");
  }
  return losses;
}

}  // namespace fleetprof::trace
