// The server behind `fleetprof serve`: a page and a JSON API over a fleet and a logdir.
//
//   absl::StatusOr<std::unique_ptr<Hub>> hub = Hub::Start(options);
//
//                     ┌─ Fleet ── Captures ─┐
//   HttpServer ─ api ─┼─ Incidents ─────────┼─ Store (the logdir, and the only state)
//                     └─ RunOpener ─ Catalog┘
//                           └─ Indexer ─ worker processes ─ Cache
//
// The program that starts a hub must pass kWorkerFlag on to WorkerMain: see hub/runs/worker.h.
#ifndef FLEETPROF_HUB_HUB_H_
#define FLEETPROF_HUB_HUB_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "hub/access.h"
#include "hub/fleet/schedule.h"
#include "hub/http/server.h"
#include "hub/runs/retention.h"

namespace fleetprof::hub {

struct HubOptions {
  std::string logdir;
  Discovery discovery;
  HttpOptions http;
  AccessRules access;
  bool watch = true;  // For triggers, if there are targets.
  std::optional<Schedule> schedule;
  Retention retention;
  std::filesystem::path cache;
  uint64_t cache_bytes = uint64_t{20} << 30;
  uint64_t max_upload_bytes = uint64_t{4} << 30;
  // Gets a line for each action and each fault, from any thread. It may hold other people's text.
  std::function<void(std::string_view)> say;
};

class Hub {
 public:
  using Listen = std::function<absl::StatusOr<std::unique_ptr<HttpServer>>(const HttpOptions&)>;

  static absl::StatusOr<std::unique_ptr<Hub>> Start(HubOptions options, const Listen& listen = HttpServer::Listen);

  // Stops serving. Captures and incidents in progress end early, and are saved.
  virtual ~Hub() = default;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_HUB_H_
