#include "trace/read/options.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "trace/model/wording.h"
#include "trace/read/limits.h"

namespace fleetprof::trace {

uint64_t DefaultMaxEvents() {
  static const uint64_t limit = [] {
    auto memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
    for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
      if (uint64_t allowed = 0; std::ifstream(file) >> allowed) memory = std::min(memory, allowed);
    }
    return std::min<uint64_t>(memory / kBytesPerEvent, 4'000'000'000);
  }();
  return limit;
}

absl::Status TooManyEvents(const ReadOptions& options) {
  return absl::ResourceExhaustedError(absl::StrCat("it has more than the ", FormatCount(options.max_events),
                                                   " events that fit in memory here. Use a larger machine"));
}

absl::Status TooManyTracks() {
  return absl::ResourceExhaustedError(
      absl::StrCat("it has more than ", FormatCount(kMaxTracks), " threads and streams"));
}

absl::Status ItemTooLarge() {
  return absl::ResourceExhaustedError(absl::StrCat("one item is larger than ", kMaxItemBytes >> 20, " MiB"));
}

}  // namespace fleetprof::trace
