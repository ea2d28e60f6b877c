#include "service/xprof_service.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <deque>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "grpcpp/completion_queue.h"
#include "proto/profiler_service.grpc.pb.h"
#include "service/call_status.h"
#include "service/xprof_sessions.h"

namespace fleetprof::service {
namespace {

namespace tf = tensorflow;
using grpc::ServerContext;
using Stub = tf::ProfilerService::Stub;

// Tells a neighbour how many processes share the reply.
constexpr char kProcessesKey[] = "fleetprof-processes";

// Time for neighbours to load their service, so that all can begin together.
constexpr absl::Duration kNeighbourLead = absl::Milliseconds(500);

// A frozen neighbour must not cost the others their traces.
constexpr std::chrono::seconds kNeighbourPatience(20);

template <typename Response>
struct Answer {
  int64_t pid = 0;
  grpc::Status status;
  Response response;
};

template <typename Response>
using Answers = std::deque<Answer<Response>>;

// OK if any process answered so, and else the first one's error.
template <typename Response>
grpc::Status Verdict(const Answers<Response>& answers) {
  const bool any = std::ranges::any_of(answers, [](const Answer<Response>& answer) { return answer.status.ok(); });
  return any ? grpc::Status::OK : answers.front().status;
}

template <typename Response>
std::string Failures(const Answers<Response>& answers) {
  std::string text;
  for (const auto& [pid, status, response] : answers) {
    if (!status.ok()) absl::StrAppend(&text, "pid ", pid, " failed: ", status.error_message(), "\n");
  }
  return text;
}

// XProf's client saves each tool_data as ADDRESS.NAME on its own disk, and ignores `xspace` unless it asked for it.
grpc::Status MergeTraces(Answers<tf::ProfileResponse> answers, bool wants_xspace, tf::ProfileResponse& reply) {
  const auto has_events = [](const auto& answer) { return answer.status.ok() && !answer.response.empty_trace(); };
  const auto traces = std::ranges::count_if(answers, has_events);
  const std::string failures = Failures(answers);
  // An empty trace from an idle launcher would hide why its workers failed.
  for (const auto& answer : answers) {
    if (traces == 0 && !answer.status.ok()) return answer.status;
  }
  reply.set_empty_trace(traces == 0);
  const auto add = [&](const std::string& name, std::string data) {
    tf::ProfileToolData* const entry = reply.add_tool_data();
    entry->set_name(name);
    entry->set_data(std::move(data));
  };
  for (auto& answer : answers) {
    if (traces > 0 ? !has_events(answer) : &answer != &answers.front()) continue;
    std::string& xspace = *answer.response.mutable_xspace();
    if (std::exchange(wants_xspace, false)) {
      reply.set_xspace(std::move(xspace));
    } else {
      add(traces > 1 ? absl::StrCat("pid", answer.pid, ".xplane.pb") : "xplane.pb", std::move(xspace));
    }
  }
  if (!failures.empty()) add("failures.txt", failures);
  if (reply.ByteSizeLong() <= INT32_MAX) return grpc::Status::OK;
  return {grpc::StatusCode::RESOURCE_EXHAUSTED, "the traces are too large for one message. Use `fleetprof capture`"};
}

class XprofService final : public tf::ProfilerService::Service {
 public:
  XprofService(agent::Control& control, const Neighbours& neighbours) : sessions_(control), neighbours_(neighbours) {}

  grpc::Status Profile(ServerContext* call, const tf::ProfileRequest* given, tf::ProfileResponse* reply) override {
    return Handle([&] {
      tf::ProfileRequest request = *given;
      request.set_emit_xspace(true);
      if (!Metadata(*call, kProcessKey) && !neighbours_.List().empty()) {
        const auto earliest = static_cast<uint64_t>(absl::ToUnixNanos(absl::Now() + kNeighbourLead));
        request.mutable_opts()->set_start_timestamp_ns(std::max(request.opts().start_timestamp_ns(), earliest));
      }
      return MergeTraces(AskAll(*call, request, &Stub::AsyncProfile, &XprofSessions::Profile), given->emit_xspace(),
                         *reply);
    });
  }

  grpc::Status GetSnapshot(ServerContext* call, const tf::GetSnapshotRequest* request,
                           tf::ProfileResponse* reply) override {
    return Handle([&] {
      return MergeTraces(AskAll(*call, *request, &Stub::AsyncGetSnapshot, &XprofSessions::Snapshot), true, *reply);
    });
  }

  grpc::Status Monitor(ServerContext* call, const tf::MonitorRequest* request, tf::MonitorResponse* reply) override {
    return Handle([&] {
      const Answers<tf::MonitorResponse> answers =
          AskAll(*call, *request, &Stub::AsyncMonitor, &XprofSessions::Monitor);
      for (const auto& [pid, status, response] : answers) {
        reply->mutable_data()->append(response.data());
        // The figures are those of the slowest process.
        if (response.monitor_result().step_time_ms_avg() > reply->monitor_result().step_time_ms_avg()) {
          *reply->mutable_monitor_result() = response.monitor_result();
        }
      }
      reply->mutable_data()->append(Failures(answers));
      return Verdict(answers);
    });
  }

  grpc::Status Terminate(ServerContext* call, const tf::TerminateRequest* request,
                         tf::TerminateResponse* /*reply*/) override {
    return Handle([&] { return Verdict(AskAll(*call, *request, &Stub::AsyncTerminate, &XprofSessions::Terminate)); });
  }

  grpc::Status StartContinuousProfiling(ServerContext* call, const tf::ProfileRequest* request,
                                        tf::ContinuousProfilingResponse* /*reply*/) override {
    return Handle([&] {
      return Verdict(AskAll(*call, *request, &Stub::AsyncStartContinuousProfiling, &XprofSessions::StartContinuous));
    });
  }

  grpc::Status StopContinuousProfiling(ServerContext* call, const tf::StopContinuousProfilingRequest* request,
                                       tf::StopContinuousProfilingResponse* /*reply*/) override {
    return Handle([&] {
      return Verdict(AskAll(*call, *request, &Stub::AsyncStopContinuousProfiling, &XprofSessions::StopContinuous));
    });
  }

 private:
  // Asks every process behind the address at once, or only the one that the call names. Never returns no answers.
  template <typename Request, typename Response, typename Method>
  Answers<Response> AskAll(const ServerContext& call, const Request& request, Method remote,
                           absl::Status (XprofSessions::*own)(const XprofCall&, const Request&, Response&)) {
    const absl::StatusOr<std::optional<local::Registration>> addressee = neighbours_.Addressee(call);
    if (!addressee.ok()) return {{.status = ToGrpc(addressee.status())}};
    const bool asks_self = !addressee->has_value();
    std::vector<local::Registration> others;
    if (!Metadata(call, kProcessKey)) others = neighbours_.List();
    if (!asks_self) others.push_back(**addressee);
    uint32_t processes = 0;
    if (!absl::SimpleAtoi(Metadata(call, kProcessesKey).value_or(""), &processes))
      processes = others.size() + (asks_self ? 1 : 0);
    processes = std::clamp<uint32_t>(processes, 1, 1 << 16);

    Answers<Response> answers;
    grpc::CompletionQueue queue;
    std::vector<Hop> hops;
    void* tag = nullptr;
    bool ok = false;
    // However this ends, no call may be left to write to `answers`.
    absl::Cleanup end_calls = [&] {
      queue.Shutdown();
      for (const Hop& hop : hops) hop.context->TryCancel();
      while (queue.Next(&tag, &ok)) {
      }
    };
    for (const local::Registration& neighbour : others) {
      const Hop& hop = hops.emplace_back(neighbour, call);
      hop.context->AddMetadata(kProcessesKey, absl::StrCat(processes));
      Answer<Response>& answer = answers.emplace_back(neighbour.pid);
      (Stub(hop.channel).*remote)(hop.context.get(), request, &queue)
          ->Finish(&answer.response, &answer.status, &answer);
    }
    auto give_up = std::chrono::system_clock::time_point::max();
    if (asks_self) {
      Answer<Response>& answer = answers.emplace_front(getpid());
      answer.status = Handle([&] { return ToGrpc((sessions_.*own)({call, processes}, request, answer.response)); });
      if (answer.status.ok()) give_up = std::chrono::system_clock::now() + kNeighbourPatience;
    }
    for (size_t waiting = hops.size(); waiting > 0; --waiting) {
      if (queue.AsyncNext(&tag, &ok, give_up) != grpc::CompletionQueue::GOT_EVENT) break;
    }
    std::move(end_calls).Invoke();
    return answers;
  }

  XprofSessions sessions_;
  const Neighbours& neighbours_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeXprofService(agent::Control& control, const Neighbours& neighbours) {
  return std::make_unique<XprofService>(control, neighbours);
}

}  // namespace fleetprof::service
