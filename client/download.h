// Fetches a stopped session's trace, intact or not at all.
#ifndef FLEETPROF_CLIENT_DOWNLOAD_H_
#define FLEETPROF_CLIENT_DOWNLOAD_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "client/agent_client.h"
#include "trace/run_store.h"

namespace fleetprof::client {

// Appends every part to `writer`, which the caller then commits. Each piece is checked against its CRC-32C before it
// is written. After a bad piece or a broken stream the download resumes where it was, for as long as it advances.
//
// The agent keeps the trace whatever happens. `on_written`, if set, gets the size of each piece.
absl::Status Download(const AgentClient& agent, const std::string& session_id, const Encoding& encoding,
                      trace::TraceWriter& writer, const std::function<void(uint64_t)>& on_written = {},
                      const std::stop_token& cancel = {});

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_DOWNLOAD_H_
