#include "client/agent_client.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/calls.h"
#include "grpcpp/completion_queue.h"
#include "local/settings.h"
#include "proto/agent.grpc.pb.h"
#include "trace/utf8.h"

namespace fleetprof::client {
namespace {

// A Collect call whose every step has the channel's timeout, which gRPC's blocking reader cannot offer.
class CollectStream {
 public:
  CollectStream(const AgentClient& agent, const v1::CollectRequest& request)
      : channel_(agent.channel()), stub_(channel_.grpc()) {
    agent.Address(context_);
    reader_ = stub_.AsyncCollect(&context_, request, &queue_, this);
  }

  void Open() { open_ = Await(); }

  // Thread-safe.
  void Cancel() { context_.TryCancel(); }

  bool Read(v1::CollectResponse& response) {
    if (!open_) return false;
    reader_->Read(&response, this);
    return open_ = Await();
  }

  // Must be called once. Cancels a stream that has not ended.
  absl::Status Finish() {
    if (open_) context_.TryCancel();
    grpc::Status status;
    reader_->Finish(&status, this);
    Await();
    queue_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
    }
    return channel_.Explain(stalled_ ? grpc::Status(grpc::DEADLINE_EXCEEDED, "") : status);
  }

 private:
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    const auto deadline = absl::ToChronoTime(absl::Now() + channel_.timeout());
    if (queue_.AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT) return ok;
    stalled_ = true;
    context_.TryCancel();
    queue_.Next(&tag, &ok);
    return false;
  }

  const Channel& channel_;
  v1::Agent::Stub stub_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReader<v1::CollectResponse>> reader_;
  bool open_ = false;
  bool stalled_ = false;
};

}  // namespace

void AgentClient::Address(grpc::ClientContext& context) const {
  if (!relay_key_.empty()) context.AddMetadata("fleetprof-process", relay_key_);
}

absl::StatusOr<SessionInfo> AgentClient::Start(const std::string& session_id, const SessionOptions& options) const {
  Loop loop;
  return loop.Finish(Calls(loop, *this).Start(session_id, options, {}));
}

absl::StatusOr<trace::CaptureReport> AgentClient::Stop(const std::string& session_id, absl::Duration wait,
                                                       const std::stop_token& finish_now) const {
  Loop loop;
  return loop.Finish(Calls(loop, *this).Stop(session_id, wait, finish_now));
}

absl::Status AgentClient::Collect(const std::string& session_id, const Encoding& encoding, uint32_t part,
                                  uint64_t offset, absl::FunctionRef<absl::Status(const Piece&)> receive,
                                  const std::stop_token& cancel) const {
  v1::CollectRequest request;
  request.set_session_id(session_id);
  request.set_part(part);
  request.set_offset(offset);
  request.set_compression(encoding.compress ? v1::COMPRESSION_ZSTD : v1::COMPRESSION_NONE);
  request.mutable_time_base()->set_epoch_unix_ns(encoding.epoch_unix_ns);
  request.set_max_part_bytes(encoding.max_part_bytes);
  if (encoding.clock) {
    request.mutable_time_base()->set_offset_ns(encoding.clock->offset_ns);
    request.mutable_time_base()->set_drift_ppb(encoding.clock->drift_ppb);
    request.mutable_time_base()->set_error_ns(encoding.clock->error_ns);
  }
  for (const auto& [key, value] : encoding.labels)
    (*request.mutable_labels())[trace::ToUtf8(key)] = trace::ToUtf8(value);
  request.set_bytes_per_second(encoding.bytes_per_second);

  CollectStream stream(*this, request);
  const std::stop_callback on_cancel(cancel, [&] { stream.Cancel(); });
  stream.Open();
  v1::CollectResponse response;
  absl::Status status;
  while (status.ok() && stream.Read(response)) {
    status = receive({.part_count = response.part_count(),
                      .part_bytes = response.part_bytes(),
                      .offset = response.offset(),
                      .data = response.data(),
                      .compressed = response.compression() != v1::COMPRESSION_NONE,
                      .crc32c = response.crc32c()});
  }
  status.Update(stream.Finish());
  return status;
}

absl::Status AgentClient::Release(const std::string& session_id) const {
  Loop loop;
  return loop.Finish(Calls(loop, *this).Release(session_id));
}

std::string NewSessionId() {
  thread_local std::random_device random;  // Making one is slow in a virtual machine.
  return absl::StrCat(absl::Hex(random(), absl::kZeroPad8), absl::Hex(random(), absl::kZeroPad8));
}

std::string HostName() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

std::string OwnerName() {
  std::array<char, 4096> strings{};
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &found);
  const char* user = found != nullptr ? found->pw_name : local::GetVariable("USER");
  return absl::StrCat(user != nullptr ? user : absl::StrCat("uid", getuid()), "@", HostName());
}

}  // namespace fleetprof::client
