// The calls of fleetprof.v1.Agent, for one process. proto/agent.proto documents them and their errors.
//
//   AgentClient agent(Channel(endpoint, timeout));
//   absl::StatusOr<SessionInfo> session = agent.Start(NewSessionId(), {.duration = absl::Seconds(2)});
//   absl::StatusOr<trace::CaptureReport> report = agent.Stop(session->id, /*wait=*/absl::Seconds(2));
//   Download(agent, session->id, {}, writer);   // client/download.h
//   writer.Commit(...);
//   agent.Release(session->id);
//
// client/capture.h does all this, for any number of processes. Every call has the channel's timeout. All but
// Collect are repeated for a while if the connection breaks. Thread-safe, and cheap to copy.
#ifndef FLEETPROF_CLIENT_AGENT_CLIENT_H_
#define FLEETPROF_CLIENT_AGENT_CLIENT_H_

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/channel.h"
#include "client/clock.h"
#include "trace/clock_correction.h"
#include "trace/report.h"

namespace fleetprof::client {

struct SourceStatus {
  std::string name;
  bool available = false;
  bool is_default = false;
  std::string detail;
};

// What a client leaves with a session, so that another can finish its work.
struct Memo {
  std::string run;
  int64_t epoch_unix_ns = 0;
  std::string shard;
  std::string reference;
  std::optional<ClockReading> clock;
};

struct SessionInfo {
  enum class State : uint8_t { kStarting, kRecording, kStopped };

  std::string id;
  std::string owner;
  State state = State::kStarting;
  int64_t start_unix_ns = 0;
  int64_t deadline_unix_ns = 0;  // When it stops by itself or, once stopped, expires. 0 for never.
  bool held = false;             // It is starting, and waits to be told when.
  Memo memo;
};

struct Neighbour {
  std::string key;
  int64_t pid = 0;
};

struct TriggerState {
  std::vector<std::string> rules;
  absl::Duration before, after, interval;
  uint64_t fired = 0;
  uint64_t suppressed = 0;
  uint64_t discarded = 0;
  uint32_t kept = 0;
};

struct FlightRecorderState {
  uint64_t bytes = 0;  // 0 while it is off.
  std::vector<std::string> sources;
  absl::Duration complete_for;
  std::vector<std::string> notes;
  double overhead = 0;
  double overhead_limit = 0;  // 0 for none.
  std::vector<std::string> shed;
  std::optional<TriggerState> triggers;  // Absent if the agent is too old to have any.
};

struct AgentStatus {
  trace::Identity identity;
  std::string version;
  std::string key;
  std::string instance;  // Unique in a fleet.
  std::vector<SourceStatus> sources;
  std::optional<SessionInfo> session;
  std::vector<Neighbour> neighbours;
  FlightRecorderState flight_recorder;
};

// Whatever is empty or zero is left to the agent.
struct SessionOptions {
  std::string owner;
  std::vector<std::string> sources;
  uint64_t buffer_bytes = 0;
  absl::Duration duration;
  uint32_t steps = 0;
  std::string step_scope;
  bool record_shapes = false;
  bool light = false;
  bool force = false;
  bool from_ring = false;  // The window is cut from the flight recorder. Unless it is given a start, it ends now.
};

// Whatever is absent stays as it is.
struct FlightRecorderChange {
  bool changes_triggers() const { return rules || before || after || interval || overhead_limit; }

  std::optional<uint64_t> bytes;  // 0 turns it off.
  SessionOptions what;            // With `bytes`: its sources, shapes, step scope and lightness count.
  std::optional<std::vector<std::string>> rules;
  std::optional<absl::Duration> before, after, interval;
  std::optional<double> overhead_limit;
};

// One message of Watch.
struct WatchReply {
  std::vector<trace::Trigger> triggers;
  TriggerState state;
  trace::Identity identity;
  std::string instance;
  int64_t unix_ns = 0;
};

// How a trace is to be encoded. Equal encodings of one session give equal bytes.
struct Encoding {
  int64_t epoch_unix_ns = 0;    // The time that events count from. If 0, the session's start.
  uint64_t max_part_bytes = 0;  // If 0, just under 2 GiB.
  bool compress = false;        // On the way only.
  std::optional<trace::ClockCorrection> clock;
  Labels labels;                  // To add to the trace's own.
  uint64_t bytes_per_second = 0;  // If not 0, the agent sends no faster.
};

// One message of Collect, as it arrived.
struct Piece {
  uint32_t part_count = 0;
  uint64_t part_bytes = 0;
  uint64_t offset = 0;
  std::string_view data;
  bool compressed = false;
  uint32_t crc32c = 0;
};

class AgentClient {
 public:
  // With the key of a Neighbour, the process at the channel's end relays every call to that one.
  explicit AgentClient(Channel channel, std::string relay_key = "")
      : channel_(std::move(channel)), relay_key_(std::move(relay_key)) {}

  const Channel& channel() const { return channel_; }

  // Makes a call go to this process.
  void Address(grpc::ClientContext& context) const;

  absl::StatusOr<SessionInfo> Start(const std::string& session_id, const SessionOptions& options) const;

  // With a `wait`, first lets the session end by itself: it gets that long, and a little more in case it began late.
  // A request through `finish_now` ends the wait.
  absl::StatusOr<trace::CaptureReport> Stop(const std::string& session_id, absl::Duration wait = absl::ZeroDuration(),
                                            const std::stop_token& finish_now = {}) const;

  // Streams a part from `offset` on, until its end or until `receive` fails. The timeout applies to each piece, since
  // a large trace may take any time. It neither checks nor resumes: see Download.
  absl::Status Collect(const std::string& session_id, const Encoding& encoding, uint32_t part, uint64_t offset,
                       absl::FunctionRef<absl::Status(const Piece&)> receive, const std::stop_token& cancel = {}) const;

  absl::Status Release(const std::string& session_id) const;

 private:
  Channel channel_;
  std::string relay_key_;
};

// An id that no other session has had. Use a new one for each process: an address can pass to a neighbour, which must
// not take a resumed download for its own.
std::string NewSessionId();

// "laptop" and "alice@laptop".
std::string HostName();
std::string OwnerName();

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_AGENT_CLIENT_H_
