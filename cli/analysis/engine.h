// Starts the SQL engine that was installed with this command.
#ifndef FLEETPROF_CLI_ANALYSIS_ENGINE_H_
#define FLEETPROF_CLI_ANALYSIS_ENGINE_H_

#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "trace/read/locate.h"
#include "trace/sql/database.h"

namespace fleetprof::cli {

absl::StatusOr<std::unique_ptr<trace::Database>> OpenDatabase(std::span<const trace::NamedRun> runs);

// What the `run` column says: the folder's name, also for a file in a logdir, and else the file's.
std::string RunName(const trace::RunFiles& run);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_ANALYSIS_ENGINE_H_
