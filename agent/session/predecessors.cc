#include "agent/session/predecessors.h"

#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "agent/ring/recovery.h"
#include "agent/session/pacer.h"
#include "local/registry.h"

namespace fleetprof::agent {
namespace {

constexpr std::string_view kPrefix = "crash-";
constexpr int64_t kWindowNs = 60'000'000'000;  // For its peers. Its own trace has all that its ring does.
constexpr uint64_t kExportBytes = uint64_t{16} << 20;

struct Predecessor {
  std::filesystem::path file;
  trace::Trigger trigger;
};

std::vector<Predecessor> Find(Core& core) {
  const std::string folder = core.host.RuntimeFolder();
  // The socket was made as the process began.
  struct stat socket{};
  if (folder.empty() || IsForkedChild() || stat(local::SocketPath(folder, core.host.Key()).c_str(), &socket) != 0)
    return {};
  const int64_t began = socket.st_mtim.tv_sec * 1'000'000'000 + socket.st_mtim.tv_nsec;
  const trace::Identity own = core.Identity();
  const std::string listen = core.settings.listen ? core.settings.listen->text : "";
  std::vector<Predecessor> found;
  for (const DeadRing& ring : ListDeadRings(folder)) {
    if (ring.origin.is_spool() || ring.origin.listen != listen || ring.ended_unix_ns > began) continue;
    const absl::StatusOr<trace::CaptureReport> report = PeekAtRing(ring.path);
    if (!report.ok()) continue;
    const trace::Identity& other = report->identity;
    if (other.command != own.command && (own.job.empty() || other.job != own.job)) continue;
    const int64_t ended = report->stop_unix_ns;
    found.push_back(
        {ring.path,
         {.id = absl::StrCat(kPrefix, ring.path.stem().native()),
          .kind = trace::TriggerKind::kCrash,
          .name = other.command.substr(0, kMaxTriggerNameBytes),
          .start_unix_ns = ended,
          .end_unix_ns = ended,
          .from_unix_ns = std::max(report->start_unix_ns, ended - std::min(kWindowNs, core.settings.time_limit)),
          .until_unix_ns = ended,
          .predecessor = other}});
  }
  return found;
}

}  // namespace

bool IsPredecessorsId(std::string_view id) { return id.starts_with(kPrefix); }

std::vector<trace::Trigger> ListPredecessors(Core& core) {
  std::vector<trace::Trigger> triggers;
  for (Predecessor& found : Find(core)) triggers.push_back(std::move(found.trigger));
  return triggers;
}

absl::StatusOr<std::shared_ptr<const Trace>> LoadPredecessor(Core& core, std::string_view id) {
  for (const Predecessor& found : Find(core)) {
    if (found.trigger.id == id) return LoadDeadRing(core, found.file, &found.trigger);
  }
  return absl::NotFoundError("that dead process's ring has been collected or removed");
}

void RemovePredecessor(Core& core, std::string_view id) {
  for (const Predecessor& found : Find(core)) {
    if (found.trigger.id == id) unlink(found.file.c_str());
  }
}

absl::StatusOr<std::shared_ptr<const Trace>> LoadDeadRing(Core& core, const std::filesystem::path& file,
                                                          const trace::Trigger* trigger) {
  std::error_code error;
  const uint64_t bytes = std::filesystem::file_size(file, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read a dead process's ring");
  const uint64_t export_bytes = std::clamp<uint64_t>(bytes / 4, 1 << 20, kExportBytes);
  absl::StatusOr<MemoryLedger::Promise> promise = core.ledger.Reserve(bytes + export_bytes, MemoryLedger::Fit::kExact);
  if (!promise.ok()) return promise.status();
  absl::StatusOr<Recovered> ring = LoadRing(file);
  if (!ring.ok()) return ring.status();
  promise->ReduceTo(export_bytes);
  if (trigger != nullptr) {
    ring->report.session_id = trigger->id;
    ring->report.triggers.push_back(*trigger);
  }
  return std::make_shared<Trace>(*std::move(promise), std::move(ring->recording), std::vector<Activity>(),
                                 std::move(ring->report), ExportLimits{export_bytes, MakePace(core.cgroup.Cores())});
}

}  // namespace fleetprof::agent
