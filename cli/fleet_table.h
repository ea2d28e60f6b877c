// The table that closes a capture of several processes.
#ifndef FLEETPROF_CLI_FLEET_TABLE_H_
#define FLEETPROF_CLI_FLEET_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/capture.h"

namespace fleetprof::cli {

// A row for each process with its outcome, losses and clock, then what the summaries show, then the totals.
void PrintFleetTable(const std::vector<client::Result>& results, const trace::RunFolder& run);

// Empty if some source cannot tell.
std::optional<uint64_t> LostEvents(const trace::CaptureReport& report);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_FLEET_TABLE_H_
