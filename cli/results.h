// Tells the user what became of each process, in lines or as JSON.
#ifndef FLEETPROF_CLI_RESULTS_H_
#define FLEETPROF_CLI_RESULTS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "cli/client_options.h"
#include "client/capture.h"
#include "nlohmann/json_fwd.hpp"
#include "trace/run_store.h"

namespace fleetprof::cli {

// Prints results to stdout, and errors and warnings to stderr. Returns the exit status. `run` is null unless the
// command saves; then the closing lines say how to open the run.
int ReportResults(const std::vector<client::Result>& results, const ClientRequest& request,
                  const trace::RunFolder* run = nullptr);

// For a logdir that turned out unusable before anything was asked of an agent.
int FailOnLogdir(const absl::Status& status);

// 0 if none of `total` failed, 1 if all did, and 3 otherwise.
int ExitStatus(size_t failed, size_t total);

// "recording for alice@laptop, stops by itself in 8.00 s".
std::string DescribeSession(const client::SessionInfo& session);

// The members that every command's JSON has for a process: target, name, kind, error, identity and session.
nlohmann::ordered_json ProcessJson(const client::Process& process);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_RESULTS_H_
