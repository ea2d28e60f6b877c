#include "hub/hub.h"

#include <sys/resource.h>

#include "hub/api/fleet_routes.h"
#include "hub/api/hub_routes.h"
#include "hub/api/incident_routes.h"
#include "hub/api/run_routes.h"
#include "hub/chore.h"
#include "hub/runs/explain.h"
#include "local/version.h"

namespace fleetprof::hub {
namespace {

constexpr absl::Duration kRetentionPeriod = absl::Minutes(1);
constexpr absl::Duration kSecretsPeriod = absl::Seconds(1);
constexpr uint64_t kLeastBodyBytes = uint64_t{8} << 20;

Json DescribeSettings(const HubOptions& options, const client::Store& store) {
  const std::optional<Schedule>& schedule = options.schedule;
  const Retention& retention = options.retention;
  return Json::Object({{"version", kVersion},
                       {"logdir", store.Location("")},
                       {"targets", options.discovery.targets},
                       {"max_upload_bytes", options.max_upload_bytes},
                       {"every_s", schedule ? Json(absl::ToDoubleSeconds(schedule->period)) : Json()},
                       {"sample", schedule ? Json(schedule->sample) : Json()},
                       {"keep_age_s", retention.age ? Json(absl::ToDoubleSeconds(*retention.age)) : Json()},
                       {"keep_bytes", retention.bytes}});
}

// Each process of the fleet takes a connection.
void AllowMostDescriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Members end in the reverse of this order, so each outlives those that use it.
class RunningHub : public Hub {
 public:
  RunningHub(HubOptions options, std::shared_ptr<client::Store> store, std::unique_ptr<HttpServer> server)
      : options_(std::move(options)), store_(std::move(store)), server_(std::move(server)) {
    AddHubRoutes(options_.access, DescribeSettings(options_, *store_), metrics_, journal_, routes_);
    AddFleetRoutes(fleet_, captures_, journal_, routes_);
    AddIncidentRoutes(incidents_, routes_);
    AddRunRoutes(library_, routes_);
    AddFileRoutes(library_, routes_);
    AddAnalysisRoutes(opener_, routes_);
    AddTimelineRoutes(opener_, routes_);
    if (options_.watch && !options_.discovery.targets.empty())
      incidents_.Watch(options_.discovery, std::bind_front(ExplainRun, std::ref(catalog_), std::ref(opener_)));
    if (options_.retention.age || options_.retention.bytes) {
      retention_.emplace([this](const std::stop_token&) {
        EnforceRetention(options_.retention, catalog_, journal_, metrics_);
        return kRetentionPeriod;
      });
    }
    if (options_.schedule) {
      schedule_.emplace([this](const std::stop_token& stop) {
        const absl::Status begun = CaptureOnSchedule(*options_.schedule, *store_, fleet_, captures_, stop);
        if (!begun.ok()) journal_.Fault("schedule", begun);
        return UntilNextSlot(*options_.schedule);
      });
    }
    secrets_.emplace([this](const std::stop_token&) {
      if (options_.access.tokens) NoteReading("tokens", options_.access.tokens->Refresh(), tokens_read_);
      NoteReading("certificate", server_->RefreshCertificate(), certificate_read_);
      return kSecretsPeriod;
    });
    server_->Serve([this](const Request& request) { return Dispatch(routes_, options_.access, metrics_, request); });
  }

  // Captures do not wait for the server, which waits for its requests.
  ~RunningHub() override {
    closing_.request_stop();
    captures_.FinishEarly();
  }

 private:
  // A file that stays bad is one fault.
  void NoteReading(std::string_view task, const absl::Status& now, absl::Status& last) {
    if (!now.ok() && now != last) journal_.Fault(task, now);
    last = now;
  }

  void NoteCapture(const std::string& run, const CaptureOrder& order) {
    fleet_.Expire();
    if (run.empty()) return;
    const absl::Status labelled = order.labels.empty() ? absl::OkStatus() : catalog_.SetLabels(run, order.labels);
    if (!labelled.ok()) journal_.Fault("labelling", labelled);
    catalog_.NoteChange();
  }

  const HubOptions options_;
  const std::shared_ptr<client::Store> store_;
  std::stop_source closing_;
  Metrics metrics_;
  Journal journal_{*store_, metrics_, options_.say};
  Cache cache_{options_.cache, options_.cache_bytes};
  Catalog catalog_{*store_};
  Indexer indexer_{*store_, cache_, metrics_};
  RunOpener opener_{catalog_, indexer_};
  Fleet fleet_{options_.discovery, metrics_};
  Captures captures_{store_, journal_, metrics_, std::bind_front(&RunningHub::NoteCapture, this)};
  Incidents incidents_{store_, journal_, metrics_};
  Library library_{
      store_, cache_, catalog_, indexer_, opener_, journal_, metrics_, options_.max_upload_bytes, closing_.get_token()};
  Routes routes_;
  std::optional<Chore> retention_;
  std::optional<Chore> schedule_;
  std::unique_ptr<HttpServer> server_;
  absl::Status tokens_read_;
  absl::Status certificate_read_;
  std::optional<Chore> secrets_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Hub>> Hub::Start(HubOptions options, const Listen& listen) {
  absl::StatusOr<std::shared_ptr<client::Store>> store = client::OpenStore(options.logdir);
  if (!store.ok()) return store.status();
  if (absl::Status usable = (*store)->List(client::kRunsFolder).status(); !usable.ok()) return usable;
  if (absl::Status usable = Cache(options.cache, options.cache_bytes).Prepare(); !usable.ok()) return usable;
  AllowMostDescriptors();
  // The API has limits of its own, and better words for them.
  options.http.max_body_bytes = options.max_upload_bytes + kLeastBodyBytes;
  absl::StatusOr<std::unique_ptr<HttpServer>> server = listen(options.http);
  if (!server.ok()) return server.status();
  return std::make_unique<RunningHub>(std::move(options), *std::move(store), *std::move(server));
}

}  // namespace fleetprof::hub
