// The target `rpc`: calls to a fresh agent, through gRPC's channel within a process.
//
// An input is a Protobuf message in which each field is a call. Its number chooses the method, and its bytes are the
// request. Watch and ReadClock are left out, since their requests are empty.

#include "absl/log/globals.h"
#include "agent/session/test_host.h"
#include "google/protobuf/text_format.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/support/sync_stream.h"
#include "proto/agent.pb.h"
#include "proto/profiler_service.pb.h"
#include "service/agent_service.h"
#include "service/xprof_service.h"
#include "tests/fuzz/target.h"
#include "trace/model/wire.h"
#include "trace/utf8.h"

namespace fleetprof::fuzz {
namespace {

namespace protobuf = google::protobuf;
namespace wire = trace::wire;

constexpr size_t kMostCalls = 12;
// A call may ask to wait for as long as it likes.
constexpr std::chrono::milliseconds kPatience(100);

const std::vector<const protobuf::MethodDescriptor*>& Methods() {
  static const auto methods = [] {
    std::vector<const protobuf::MethodDescriptor*> all;
    for (const protobuf::Descriptor* one : {v1::StartRequest::descriptor(), tensorflow::ProfileRequest::descriptor()}) {
      const protobuf::ServiceDescriptor& service = *one->file()->service(0);
      for (int i = 0; i < service.method_count(); ++i) {
        const std::string_view name = service.method(i)->name();
        if (name != "Watch" && name != "ReadClock") all.push_back(service.method(i));
      }
    }
    return all;
  }();
  return methods;
}

std::unique_ptr<protobuf::Message> NewMessage(const protobuf::Descriptor* type) {
  return std::unique_ptr<protobuf::Message>(protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

enum class Outcome : uint8_t { kAnswered, kRefused, kGivenUp };

Outcome Call(grpc::Channel& channel, const protobuf::MethodDescriptor& method, const protobuf::Message& request) {
  const std::string path = absl::StrCat("/", method.service()->full_name(), "/", method.name());
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kPatience);
  // On the wire, an answer is a stream of one. Each is parsed, so one that a client could not read is an error here.
  const std::unique_ptr<grpc::ClientReader<protobuf::Message>> answers(
      grpc::internal::ClientReaderFactory<protobuf::Message>::Create(
          &channel, {path.c_str(), grpc::internal::RpcMethod::SERVER_STREAMING}, &context, request));
  const std::unique_ptr<protobuf::Message> answer = NewMessage(method.output_type());
  int count = 0;
  while (answers->Read(answer.get())) ++count;
  const grpc::Status status = answers->Finish();
  if (status.error_code() == grpc::DEADLINE_EXCEEDED || status.error_code() == grpc::CANCELLED)
    return Outcome::kGivenUp;
  if (status.ok()) return FUZZ_CHECK(count == 1 || (count > 1 && method.server_streaming()), path), Outcome::kAnswered;
  MustNameACause({static_cast<absl::StatusCode>(status.error_code()), status.error_message()});
  FUZZ_CHECK(status.error_code() != grpc::DATA_LOSS && trace::IsUtf8(status.error_message()), status.error_message());
  return Outcome::kRefused;
}

// Whatever was asked of it, the agent can be made to record again.
void CheckRecovery(agent::TestAgent& agent) {
  while (const std::optional<agent::SessionInfo> session = agent.control.Status().session) {
    agent.control.Stop(session->id).IgnoreError();
    MustSucceed(agent.control.Release(session->id));
  }
  const absl::StatusOr<agent::SessionInfo> session = agent.control.Start({.in_process = true});
  MustSucceed(session.status());
  agent.Annotate("after");
  FUZZ_CHECK(agent.control.Stop(session->id).value().delivered() == 1);
}

bool Run(std::string_view input) {
  // Protobuf logs each string that is not UTF-8, and gRPC starts afresh whenever nothing holds it.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  [[maybe_unused]] static const bool is_held = (grpc_init(), true);
  agent::TestAgent agent(
      {{"FLEETPROF_BUFFER", "1MiB"}, {"FLEETPROF_MAX_BUFFER", "8MiB"}, {"FLEETPROF_TIME_LIMIT", "10ms"}});
  FUZZ_CHECK(agent.control.settings().problems.empty());
  const service::Neighbours none("", "1-1", "");
  const std::array services = {service::MakeAgentService(agent.control, none),
                               service::MakeXprofService(agent.control, none)};
  const std::unique_ptr<grpc::Server> server =
      grpc::ServerBuilder().RegisterService(services[0].get()).RegisterService(services[1].get()).BuildAndStart();
  const std::shared_ptr<grpc::Channel> channel = server->InProcessChannel({});
  bool accepted = true;
  wire::Reader calls(input);
  for (size_t count = 0; count < kMostCalls && calls.Next() && (calls.tag() & 7) == wire::kBytes; ++count) {
    const protobuf::MethodDescriptor& method = *Methods()[((calls.tag() >> 3) - 1) % Methods().size()];
    const std::unique_ptr<protobuf::Message> request = NewMessage(method.input_type());
    const Outcome outcome =
        request->ParseFromString(calls.bytes()) ? Call(*channel, method, *request) : Outcome::kRefused;
    // Whether it took effect is unknown, and so is what the rest should come to.
    if (outcome == Outcome::kGivenUp) break;
    accepted &= outcome == Outcome::kAnswered;
    agent.Annotate("work", 3);
  }
  server->Shutdown();
  CheckRecovery(agent);
  return accepted && calls.ok();
}

std::string Seed(std::initializer_list<std::pair<std::string_view, std::string_view>> calls) {
  std::string seed;
  for (const auto& [name, text] : calls) {
    const auto method = std::ranges::find(Methods(), name, [](const auto* known) { return known->name(); });
    const std::unique_ptr<protobuf::Message> request = NewMessage((*method)->input_type());
    FUZZ_CHECK(protobuf::TextFormat::ParseFromString(text, request.get()), text);
    wire::PutBytes(seed, static_cast<int>(method - Methods().begin() + 1), request->SerializeAsString());
  }
  return seed;
}

std::vector<std::string> Seeds() {
  return {
      Seed({{"Start", R"(session_id: "a" owner: "me" sources: "annotations" buffer_bytes: 1048576 duration_ns: 1000
                         start_unix_ns: 1 steps: 2 step_scope: "work" record_shapes: true force: true light: true)"},
            {"Stop", R"(session_id: "a" wait_ns: 1)"},
            {"Summarize", R"(session_id: "a")"},
            {"Collect", R"(offset: 1 compression: COMPRESSION_ZSTD max_part_bytes: 1048576 bytes_per_second: 99999999
                           time_base { offset_ns: 5 drift_ppb: 0.5 error_ns: 7 } labels { key: "k" value: "v" })"},
            {"Release", R"(session_id: "a")"}}),
      Seed({{"Start", R"(hold_ns: 60000000000 memo { run: "r" epoch_unix_ns: 1 clock { offset_ns: 2 } })"},
            {"Schedule", R"(start_unix_ns: 1 memo { shard: "0/2" })"},
            {"GetStatus", ""},
            {"Stop", ""}}),
      Seed({{"Configure", R"(flight_recorder { bytes: 1048576 sources: "annotations" step_scope: "work" light: true }
                             trigger_rules { rules: "work>1ns" rules: "step>3x+1ms" rules: "w*>2ms:open" }
                             trigger_before_ns: 5 trigger_after_ns: 6 trigger_interval_ns: 7 overhead_limit: 0.5)"},
            {"Start", R"(session_id: "b" from_ring: true duration_ns: 9000000 start_unix_ns: 1)"},
            {"Stop", R"(session_id: "b")"},
            {"Collect", R"(session_id: "b")"}}),
      Seed({{"Profile", R"(duration_ms: 1 session_id: "x" emit_xspace: true opts { version: 1 host_tracer_level: 2
                           device_tracer_level: 1 start_timestamp_ns: 1 duration_ms: 1 })"},
            {"Terminate", R"(session_id: "x")"},
            {"Monitor", "duration_ms: 1 timestamp: true"}}),
      Seed({{"StartContinuousProfiling", "opts { version: 1 host_tracer_level: 1 }"},
            {"GetSnapshot", ""},
            {"StopContinuousProfiling", ""}}),
  };
}

}  // namespace

const Target kRpc = {"rpc", Spelling::kProtobuf, Seeds, Run};

}  // namespace fleetprof::fuzz
