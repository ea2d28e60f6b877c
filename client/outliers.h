// Finds, from summaries alone, the processes whose whole traces are worth fetching.
//
// Peers are the processes of one job that run the same program. One stands out if the others wait for it in
// collectives, if its steps are longer, or if it takes longer over a name that matters, each by a margin and by far
// more than its peers differ among themselves.
#ifndef FLEETPROF_CLIENT_OUTLIERS_H_
#define FLEETPROF_CLIENT_OUTLIERS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "trace/digest.h"
#include "trace/report.h"

namespace fleetprof::client {

struct Candidate {
  const trace::CaptureReport* report;
  const trace::Digest* digest;
};

struct Verdict {
  bool is_outlier = false;
  bool fetch = false;
  std::string finding;  // "typical", or how it stands out. Empty for the rest.
};

// A verdict for each candidate, in their order. To be fetched are the worst `max_outliers`, and the most ordinary
// member of the largest group of peers and of each group that has one of those.
std::vector<Verdict> JudgePeers(std::span<const Candidate> candidates, size_t max_outliers);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_OUTLIERS_H_
