// Clients that race each other through start, stop and collect at one agent, and check every trace that they get.
//
//   racers ADDRESS CYCLES SEED
//
// They stop each other's sessions, force their starts, drop downloads and connections, and turn the flight recorder on
// and off. The status is 1 after an answer that proto/agent.proto does not allow, or a call that takes a minute.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <iostream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "grpcpp/create_channel.h"
#include "proto/agent.grpc.pb.h"
#include "proto/xplane.pb.h"

namespace fleetprof {
namespace {

constexpr int kClients = 6;

[[noreturn]] void Fail(const std::string& why) {
  std::cerr << why << "\n";
  _exit(1);
}

struct Call : grpc::ClientContext {
  Call() { set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1)); }
};

bool Passes(const char* call, const grpc::Status& status, std::initializer_list<grpc::StatusCode> allowed) {
  if (!status.ok() && std::ranges::find(allowed, status.error_code()) == allowed.end())
    Fail(std::string(call) + " gave " + std::to_string(status.error_code()) + ": " + status.error_message());
  return status.ok();
}

void CheckTrace(const std::string& bytes, const v1::CaptureReport& report) {
  tensorflow::profiler::XSpace space;
  if (!space.ParseFromString(bytes)) Fail("a trace does not parse");
  uint64_t events = 0;
  for (const auto& plane : space.planes()) {
    for (const auto& line : plane.lines()) events += line.events_size();
  }
  for (const v1::SourceReport& source : report.sources()) events -= source.counts().delivered();
  if (events != 0)
    Fail("a trace differs from its report by " + std::to_string(static_cast<int64_t>(events)) + " events");
}

class Racer {
 public:
  Racer(std::string address, std::string name, uint32_t seed)
      : address_(std::move(address)), name_(std::move(name)), random_(seed) {}

  // Returns whether it got a whole trace.
  bool Cycle() {
    if (stub_ == nullptr || OneIn(50)) Connect();
    if (OneIn(40)) Configure();
    const std::string own = name_ + "-" + std::to_string(++sessions_);
    const bool has_started = Start(own);
    std::this_thread::sleep_for(std::chrono::microseconds(random_() % 6000));
    if (!has_started && !OneIn(4)) return false;
    v1::StopRequest stop;
    v1::StopResponse stopped;
    stop.set_session_id(has_started ? own : "");
    if (Call call; !Passes("Stop", stub_->Stop(&call, stop, &stopped), {grpc::NOT_FOUND})) return false;
    const bool is_whole = Collect(stopped.report());
    v1::ReleaseRequest release;
    v1::ReleaseResponse released;
    release.set_session_id(stopped.report().session_id());
    if (Call call; !OneIn(20)) Passes("Release", stub_->Release(&call, release, &released), {});
    return is_whole;
  }

 private:
  bool OneIn(uint32_t count) { return random_() % count == 0; }

  void Connect() {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    stub_ = v1::Agent::NewStub(grpc::CreateCustomChannel(address_, grpc::InsecureChannelCredentials(), arguments));
  }

  void Configure() {
    v1::ConfigureRequest request;
    v1::ConfigureResponse response;
    request.mutable_flight_recorder()->set_bytes((random_() % 3) << 20);
    Call call;
    Passes("Configure", stub_->Configure(&call, request, &response), {grpc::FAILED_PRECONDITION});
  }

  bool Start(const std::string& id) {
    v1::StartRequest request;
    v1::StartResponse response;
    request.set_session_id(id);
    request.set_buffer_bytes((1 + random_() % 8) << 20);
    request.set_force(OneIn(3));
    request.set_from_ring(OneIn(8));
    if (request.from_ring() || OneIn(3)) request.set_duration_ns(static_cast<int64_t>(1 + random_() % 8'000'000));
    Call call;
    return Passes("Start", stub_->Start(&call, request, &response), {grpc::ALREADY_EXISTS, grpc::FAILED_PRECONDITION});
  }

  bool Collect(const v1::CaptureReport& report) {
    v1::CollectRequest request;
    request.set_session_id(report.session_id());
    Call call;
    const auto reader = stub_->Collect(&call, request);
    if (OneIn(20)) call.TryCancel();
    std::string bytes;
    for (v1::CollectResponse piece; reader->Read(&piece);) bytes += piece.data();
    if (!Passes("Collect", reader->Finish(), {grpc::NOT_FOUND, grpc::CANCELLED})) return false;
    CheckTrace(bytes, report);
    return true;
  }

  const std::string address_;
  const std::string name_;
  std::mt19937 random_;
  std::unique_ptr<v1::Agent::Stub> stub_;
  uint64_t sessions_ = 0;
};

}  // namespace
}  // namespace fleetprof

int main(int argc, char** argv) {
  if (argc != 4) fleetprof::Fail("usage: racers ADDRESS CYCLES SEED");
  const int wanted = std::stoi(argv[2]);
  const auto seed = static_cast<uint32_t>(std::stoul(argv[3]));
  std::atomic<int> cycles = 0;
  std::vector<std::jthread> clients(fleetprof::kClients);
  for (uint32_t number = 0; number < clients.size(); ++number) {
    clients[number] = std::jthread([&, number] {
      fleetprof::Racer racer(argv[1], std::to_string(seed) + "-" + std::to_string(number), seed * 16 + number);
      while (cycles < wanted) cycles += racer.Cycle() ? 1 : 0;
    });
  }
  return 0;
}
