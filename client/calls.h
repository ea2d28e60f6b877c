// The calls of fleetprof.v1.Agent as tasks, so that one thread can have thousands in progress.
//
//   const Calls calls(loop, agent, cancel);
//   const absl::StatusOr<AgentStatus> status = co_await calls.GetStatus();
//
// They behave as AgentClient's do, which are made of them. A request through `cancel` ends a call as CANCELLED.
#ifndef FLEETPROF_CLIENT_CALLS_H_
#define FLEETPROF_CLIENT_CALLS_H_

#include <functional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "client/agent_client.h"
#include "client/async/loop.h"
#include "client/clock.h"
#include "trace/digest.h"

namespace google::protobuf {
class MessageLite;
}  // namespace google::protobuf

namespace fleetprof::client {

class Calls {
 public:
  Calls(Loop& loop, AgentClient agent, std::stop_token cancel = {})
      : loop_(loop), agent_(std::move(agent)), cancel_(std::move(cancel)) {}

  Task<absl::StatusOr<AgentStatus>> GetStatus() const;

  // How a session begins. With a `hold` it only gets ready, and waits that long for Schedule.
  struct Beginning {
    absl::Duration hold;
    int64_t start_unix_ns = 0;
    Memo memo;
  };
  Task<absl::StatusOr<SessionInfo>> Start(std::string id, const SessionOptions& options,
                                          const Beginning& beginning) const;
  Task<absl::StatusOr<SessionInfo>> Schedule(std::string id, const Beginning& beginning) const;

  Task<absl::StatusOr<trace::CaptureReport>> Stop(std::string id, absl::Duration wait = absl::ZeroDuration(),
                                                  std::stop_token finish_now = {}) const;
  Task<absl::StatusOr<trace::Digest>> Summarize(std::string id) const;
  Task<absl::Status> Release(std::string id) const;
  Task<absl::StatusOr<FlightRecorderState>> Configure(const FlightRecorderChange& change) const;

  // Passes on each reply, until the stream ends or `receive` fails. DEADLINE_EXCEEDED if the agent falls silent.
  Task<absl::Status> Watch(const std::function<absl::Status(WatchReply)>& receive) const;

  // The best of up to `pings` round trips, against the loop's clock. A slow path gets fewer.
  Task<absl::StatusOr<ClockReading>> ReadClock(int pings) const;

  // OK if the server has tensorflow.ProfilerService, and UNIMPLEMENTED if not. Disturbs no capture.
  Task<absl::Status> ProbeXprofServer() const;

 private:
  using Message = google::protobuf::MessageLite;

  Task<absl::Status> CallOnce(std::string method, const Message& request, Message& response, absl::Duration expected,
                              std::stop_token also_cancel = {}) const;
  Task<absl::Status> CallPatiently(const char* method, const Message& request, Message& response) const;

  Loop& loop_;
  AgentClient agent_;
  std::stop_token cancel_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_CALLS_H_
