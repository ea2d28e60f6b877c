// The triggers of one job whose windows overlap, and the run that holds them.
//
//   LOGDIR/fleetprof/incidents/RUN.json
//   LOGDIR/fleetprof/incidents/RUN.finding     Apart, because it is worked out with no claim on the job.
//
// Times are on the clock of the watcher that noted them, as the run's are.
#ifndef FLEETPROF_CLIENT_WATCH_INCIDENT_H_
#define FLEETPROF_CLIENT_WATCH_INCIDENT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/store/store.h"
#include "nlohmann/json_fwd.hpp"
#include "trace/report.h"

namespace fleetprof::client {

// Those who are each other's peers: the processes of a job, or those of one host that have no job.
struct PeerGroup {
  static PeerGroup Of(const trace::Identity& identity) {
    return {identity.job, identity.job.empty() ? identity.host : ""};
  }
  std::string Name() const { return job.empty() ? "host " + host : "job " + job; }
  auto operator<=>(const PeerGroup&) const = default;

  std::string job;
  std::string host;
};

// "rank 2 on gpu-7 pid 4711".
std::string DescribeIdentity(const trace::Identity& identity);

struct Alarm {
  trace::Trigger trigger;
  trace::Identity process;  // For a crash, the one that died.
  std::string instance;     // Of the process that told of it.
  bool stored = false;      // The run has its moment, so its snapshot is not needed.
};

struct Incident {
  enum class State : uint8_t { kSaving, kSaved, kPartial, kFailed };

  std::string run;
  PeerGroup group;
  int64_t from_unix_ns = 0;
  int64_t until_unix_ns = 0;
  State state = State::kSaving;
  uint64_t revision = 0;  // How often something has been saved into the run.
  std::string owner;      // Who did so last.
  std::vector<Alarm> alarms;
  uint64_t traces = 0;
  std::vector<std::string> problems;  // A sentence for each process that is missing from the run.
};

// "saving", "saved", "partial" or "failed".
std::string_view StateName(Incident::State state);

struct IncidentFinding {
  uint64_t revision = 0;  // Of the incident.
  std::string text;
  std::string evidence;
  std::string delays = "[]";  // As JSON: see trace/analysis/delays_json.h.
};

nlohmann::ordered_json ToJson(const Alarm& alarm);
nlohmann::ordered_json ToJson(const Incident& incident);

inline constexpr std::string_view kIncidentsFolder = "fleetprof/incidents";
std::string IncidentPath(std::string_view run);

// Removes what the logdir has about a run's incident, if anything.
absl::Status ForgetIncident(Store& store, std::string_view run);

// The incidents of a logdir. It reads a file again only when that has changed. Thread-safe.
class IncidentLog {
 public:
  struct Entry {
    std::string run;
    absl::Time written;
    absl::StatusOr<Incident> incident;  // It may be damaged, or of a newer format.
    std::optional<IncidentFinding> finding;
  };
  struct Listing {
    std::vector<std::shared_ptr<const Entry>> entries;  // The last written first.
    size_t total = 0;
  };

  explicit IncidentLog(Store& store) : store_(store) {}

  absl::StatusOr<Listing> List(size_t most, absl::Time written_since = absl::InfinitePast());

  // The caller must have the claim on its group.
  absl::Status Write(const Incident& incident);

  std::optional<IncidentFinding> ReadFinding(std::string_view run);
  absl::Status WriteFinding(std::string_view run, const IncidentFinding& finding);

 private:
  Store& store_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Entry>> last_read_;  // By the names and versions of their files.
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_WATCH_INCIDENT_H_
