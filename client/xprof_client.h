// Captures from XProf's own server, which JAX and TensorFlow have built in.
//
// Its protocol is one call that records and replies with the trace. The server keeps nothing, so unlike an agent's
// trace, one that is not saved at once is lost. It reports no identity and no counts.
#ifndef FLEETPROF_CLIENT_XPROF_CLIENT_H_
#define FLEETPROF_CLIENT_XPROF_CLIENT_H_

#include <filesystem>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/channel.h"

namespace fleetprof::client {

struct XprofOptions {
  absl::Duration duration;
  bool python_calls = false;
  // An existing folder. Older TensorFlow sends no trace but writes a file, on its own machine. It is told to use a
  // hidden folder in this one, where we find the file if the disk is shared.
  std::filesystem::path drop_folder;
};

struct XprofTrace {
  std::string xspace;  // Serialized. An empty trace may have none.
  bool empty = false;  // No line has an event.
};

// The error for whatever else is asked of such a server.
absl::Status XprofOnlyCaptures();

// Records for the duration, or until a request through `finish_now`.
absl::StatusOr<XprofTrace> ProfileXprofServer(const Channel& channel, const XprofOptions& options,
                                              const std::stop_token& finish_now = {});

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_XPROF_CLIENT_H_
