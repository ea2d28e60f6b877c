// Starts and saves an agent's sessions on request, with the client library, and times the saving.
//
//   timed_client TARGET
//
// Its orders are "start [EVENTS]", which makes room for that many, and "save LOGDIR".
#include <algorithm>
#include <cstdlib>
#include <string>

#include "benchmarks/host.h"
#include "client/download.h"
#include "client/processes.h"

namespace fleetprof::benchmarks {
namespace {

// Prints the nanoseconds from the stop until the file is written, the number of events in it, and the nanoseconds
// that forcing it to the disk and publishing it then take.
absl::Status Save(const client::AgentClient& agent, const std::string& session, const std::string& logdir) {
  const absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Create(logdir);
  if (!run.ok()) return run.status();
  const double began = Nanos(CLOCK_MONOTONIC);
  const absl::StatusOr<trace::CaptureReport> report = agent.Stop(session);
  if (!report.ok()) return report.status();
  trace::TraceWriter writer(*run, trace::TraceName(report->identity));
  if (absl::Status status = client::Download(agent, session, {}, writer); !status.ok()) return status;
  const double written = Nanos(CLOCK_MONOTONIC);
  if (absl::Status status = writer.Commit({.report = *report}).status(); !status.ok()) return status;
  const double synced = Nanos(CLOCK_MONOTONIC);
  if (absl::Status status = agent.Release(session); !status.ok()) return status;
  std::cout << written - began << " " << report->delivered() << " " << synced - written << "\n";
  return absl::OkStatus();
}

bool Succeeded(const absl::Status& status) {
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok();
}

int Run(const std::string& target) {
  const absl::StatusOr<std::vector<client::Target>> targets = client::ParseTargets({target});
  if (!Succeeded(targets.status())) return 2;
  const client::Process process = client::FindProcesses(*targets, absl::Seconds(60)).front();
  if (!Succeeded(process.error) || !process.agent) return 1;
  std::string session;
  return TakeOrders([&](const std::string& verb, const std::string& argument) {
    if (verb != "start") return verb == "save" && Succeeded(Save(*process.agent, session, argument));
    session = client::NewSessionId();
    const uint64_t bytes = std::max<uint64_t>(std::strtoull(argument.c_str(), nullptr, 10) * 20, 256 << 20);
    const absl::Status started = process.agent->Start(session, {.owner = "benchmark", .buffer_bytes = bytes}).status();
    std::cout << "\n";
    return Succeeded(started);
  });
}

}  // namespace
}  // namespace fleetprof::benchmarks

int main(int argc, char** argv) { return fleetprof::benchmarks::Run(argc == 2 ? argv[1] : ""); }
