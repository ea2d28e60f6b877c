// The API's calls about runs. docs/hub-api.md describes them. What the functions are given must outlive the routes.
#ifndef FLEETPROF_HUB_API_RUN_ROUTES_H_
#define FLEETPROF_HUB_API_RUN_ROUTES_H_

#include <stop_token>

#include "client/store/store.h"
#include "hub/api/router.h"
#include "hub/journal.h"
#include "hub/runs/open_run.h"

namespace fleetprof::hub {

struct Library {
  std::shared_ptr<client::Store> store;
  const Cache& cache;
  Catalog& catalog;
  Indexer& indexer;
  RunOpener& opener;
  Journal& journal;
  Metrics& metrics;
  uint64_t max_upload_bytes;
  std::stop_token closing;
};

// Listing, opening, labelling and deleting.
void AddRunRoutes(const Library& library, Routes& routes);

// Downloads, exports and uploads.
void AddFileRoutes(const Library& library, Routes& routes);

// Findings, tables, the flame graph and comparisons.
void AddAnalysisRoutes(RunOpener& opener, Routes& routes);

void AddTimelineRoutes(RunOpener& opener, Routes& routes);

// A route whose first star names a run, which is opened for it.
Route RouteOnRun(std::string_view pattern, RunOpener& opener, Readiness readiness,
                 std::function<Answer(Call&, const OpenRun&)> answer);

// The places of the processes that the parameter `process` names: one, or all if it is absent.
std::vector<size_t> ChosenProcesses(Call& call, const OpenRun& run);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_API_RUN_ROUTES_H_
