// The worker's side of worker.h.
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <new>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "hub/runs/worker.h"
#include "hub/runs/worker_protocol.h"
#include "trace/convert/convert.h"
#include "trace/index/digest.h"
#include "trace/index/writer.h"
#include "trace/read/read.h"

namespace fleetprof::hub {
namespace {

void Say(Reply kind, std::string_view text = "") {
  std::printf("%c%s\n", static_cast<char>(kind), absl::CEscape(text).c_str());
  std::fflush(stdout);
}

// Takes the place of what an earlier worker left. If another hub's is quicker, its file is as good.
absl::Status Publish(trace::DraftFile& file, const std::string& path) {
  unlink(path.c_str());
  absl::Status published = file.Publish(path);
  if (published.ok()) file.Keep();
  return absl::IsAlreadyExists(published) ? absl::OkStatus() : published;
}

absl::Status Index(const std::string& timeline_path, const std::string& digest_path, const Parts& parts,
                   trace::Trace& trace) {
  trace::DraftFile timeline, digest;
  const auto progress = [](std::string_view, double share) { Say(Reply::kProgress, absl::StrCat(share)); };
  absl::Status status = timeline.Open(timeline_path);
  if (status.ok()) status = trace::ReadTrace({parts}, {.args = true, .shapes = true, .progress = progress}, trace);
  if (status.ok()) status = trace::lod::WriteIndex(trace, timeline);
  if (status.ok()) status = Publish(timeline, timeline_path);
  if (!status.ok()) return status;
  Say(Reply::kTimeline);
  status = digest.Open(digest_path);
  if (status.ok()) status = trace::lod::WriteDigest(trace, digest);
  if (status.ok()) status = timeline.Sync();
  if (status.ok()) status = digest.Sync();
  return status.ok() ? Publish(digest, digest_path) : status;
}

absl::Status Export(const std::string& out, std::span<const std::string> paths, trace::Trace& trace) {
  std::vector<trace::TraceFiles> traces(1);
  for (const std::string& path : paths)
    path == kNextTrace ? void(traces.emplace_back()) : void(traces.back().parts.emplace_back(path));
  absl::Status fault = absl::NotFoundError("there is no trace to export");
  for (const trace::TraceFiles& files : traces) {
    const absl::Status read = trace::ReadTrace(files, {.args = true}, trace);
    if (!read.ok()) Say(Reply::kWarning, (fault = read).message());
  }
  if (trace.processes.empty()) return fault;
  const absl::StatusOr<std::vector<std::string>> warnings = trace::Convert(trace, out, {.replace = true});
  for (const std::string& warning : warnings.value_or(std::vector<std::string>())) Say(Reply::kWarning, warning);
  return warnings.status();
}

absl::Status Work(const std::vector<std::string>& words, trace::Trace& trace) try {
  if (words.size() > 3 && words[0] == kIndexTask)
    return Index(words[1], words[2], {words.begin() + 3, words.end()}, trace);
  if (words.size() > 2 && words[0] == kExportTask) return Export(words[1], std::span(words).subspan(2), trace);
  return absl::UnimplementedError("only the hub starts workers");
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("there is not enough memory");
}

}  // namespace

int WorkerMain(const std::vector<std::string>& arguments) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // If memory or time is short, the worker gives way: to the hub, and to the servers on the same machine.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  [[maybe_unused]] const int niceness = nice(5);
  trace::Trace trace;
  const absl::Status status = Work(arguments, trace);
  Say(Reply::kStatus, absl::StrCat(status.raw_code(), " ", status.message()));
  // Freeing a large trace piece by piece would only delay the next worker.
  _exit(status.ok() ? 0 : 1);
}

}  // namespace fleetprof::hub
