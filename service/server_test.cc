#include "service/server.h"

#include <sys/socket.h>
#include <unistd.h>
#include <zstd.h>

#include <deque>
#include <filesystem>
#include <future>

#include "absl/crc/crc32c.h"
#include "agent/session/test_host.h"
#include "grpcpp/create_channel.h"
#include "gtest/gtest.h"
#include "proto/agent.grpc.pb.h"
#include "proto/profiler_service.grpc.pb.h"

// gRPC hands a string of its own between threads at shutdown. ThreadSanitizer cannot see gRPC's locks, but it sees the
// string, since the library binds to this program's copies of std::string's functions.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_suppressions() { return "race:GracefulGoaway\n"; }

namespace fleetprof::service {
namespace {

namespace tf = tensorflow;
using agent::Eventually;

// An agent that is registered in `folder`, and shares its address with the others there.
struct Worker : agent::TestAgent {
  Worker(const std::string& folder, const std::string& key, int64_t pid) : server(control, {folder, key, "shared"}) {
    sockaddr_un address{};
    local::UnixAddress(local::SocketPath(folder, key), address);
    EXPECT_EQ(bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address) | listen(listener, 16), 0);
    local::Register(folder, {.key = key, .pid = pid, .listen = "shared", .network = local::NamespaceId("net")});
    door = std::jthread([this] {
      for (int fd = 0; (fd = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) server.Serve(fd);
    });
  }

  ~Worker() {
    shutdown(listener, SHUT_RDWR);
    door.join();
    close(listener);
  }

  void AnnotateOnceRecording(std::string_view name) {
    ASSERT_TRUE(Eventually([&] { return recorder.Wants(SourceId::kAnnotations); }));
    Annotate(name);
  }

  Server server;
  int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  std::jthread door;
};

bool Has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

class ServerTest : public testing::Test {
 protected:
  ~ServerTest() override { std::filesystem::remove_all(folder_); }

  static std::string MakeFolder() {
    std::string folder = "/tmp/fp-server-XXXXXX";
    return mkdtemp(folder.data());
  }

  // A context that lives to the end of the test.
  grpc::ClientContext* To(const char* key = nullptr) {
    grpc::ClientContext& context = contexts_.emplace_back();
    if (key != nullptr) context.AddMetadata(kProcessKey, key);
    return &context;
  }

  std::string Download(const char* key, const v1::CollectRequest& request) {
    std::string bytes;
    const auto reader = agent_.Collect(To(key), request);
    int pieces = 0;
    for (v1::CollectResponse piece; reader->Read(&piece); ++pieces) {
      std::string data = piece.data();
      if (piece.compression() == v1::COMPRESSION_ZSTD) {
        data.resize(1 << 20);
        data.resize(ZSTD_decompress(data.data(), data.size(), piece.data().data(), piece.data().size()));
        EXPECT_LT(piece.data().size(), data.size());
      }
      EXPECT_EQ(piece.offset(), request.offset() + bytes.size());
      EXPECT_EQ(piece.crc32c(), static_cast<uint32_t>(absl::ComputeCrc32c(data)));
      bytes += data;
    }
    EXPECT_TRUE(reader->Finish().ok());
    EXPECT_GT(pieces, 0);
    return bytes;
  }

  // Runs until Terminate.
  std::future<grpc::Status> BeginProfile(grpc::ClientContext* context, tf::ProfileResponse& reply) {
    return std::async([this, context, &reply] {
      tf::ProfileRequest request;
      request.set_session_id("run");
      return xprof_.Profile(context, request, &reply);
    });
  }

  void Terminate(const char* session) {
    tf::TerminateRequest request;
    request.set_session_id(session);
    tf::TerminateResponse response;
    EXPECT_TRUE(xprof_.Terminate(To(), request, &response).ok());
  }

  const std::string folder_ = MakeFolder();
  Worker owner_{folder_, "1-1", 1};
  Worker neighbour_{folder_, "2-1", 2};
  std::shared_ptr<grpc::Channel> channel_ =
      grpc::CreateChannel("unix:" + local::SocketPath(folder_, "1-1"), grpc::InsecureChannelCredentials());
  v1::Agent::Stub agent_{channel_};
  tf::ProfilerService::Stub xprof_{channel_};
  std::deque<grpc::ClientContext> contexts_;
};

TEST_F(ServerTest, RelaysAWholeCaptureToANeighbour) {
  v1::GetStatusResponse status;
  ASSERT_TRUE(agent_.GetStatus(To(), {}, &status).ok());
  ASSERT_EQ(status.neighbours_size(), 1);
  const char* const key = status.neighbours(0).key().c_str();
  v1::StartResponse started;
  ASSERT_TRUE(agent_.Start(To(key), {}, &started).ok());
  EXPECT_FALSE(owner_.host.session_active);
  neighbour_.Annotate("work", 60'000);
  v1::StopResponse stopped;
  ASSERT_TRUE(agent_.Stop(To(key), {}, &stopped).ok());
  EXPECT_EQ(stopped.report().sources(0).counts().delivered(), 60'000);

  v1::CollectRequest request;
  const std::string whole = Download(key, request);
  request.set_compression(v1::COMPRESSION_ZSTD);
  request.set_offset(300'001);
  EXPECT_TRUE(Download(key, request) == whole.substr(300'001));
  request.set_offset(whole.size());
  EXPECT_EQ(Download(key, request), "");
  v1::ReleaseResponse released;
  ASSERT_TRUE(agent_.Release(To(key), {}, &released).ok());
  EXPECT_EQ(agent_.Stop(To(key), {}, &stopped).error_code(), grpc::StatusCode::NOT_FOUND);
}

TEST_F(ServerTest, RelaysOnlyToProcessesBehindTheAddress) {
  local::Register(folder_, {.key = "2-1", .listen = "another"});
  v1::GetStatusResponse status;
  EXPECT_EQ(agent_.GetStatus(To("2-1"), {}, &status).error_code(), grpc::StatusCode::NOT_FOUND);
}

TEST_F(ServerTest, AnswersEachPingWithItsClock) {
  for (const char* key : {"1-1", "2-1"}) {
    const auto stream = agent_.ReadClock(To(key));
    for (int ping = 0; ping < 3; ++ping) {
      const int64_t before = agent::UnixNanos();
      v1::ReadClockResponse pong;
      ASSERT_TRUE(stream->Write({}) && stream->Read(&pong));
      EXPECT_TRUE(before <= pong.unix_ns() && pong.unix_ns() <= agent::UnixNanos());
    }
    stream->WritesDone();
    EXPECT_TRUE(stream->Finish().ok());
  }
}

TEST_F(ServerTest, AStopThatIsCancelledWhileItWaitsLeavesTheSessionRunning) {
  ASSERT_TRUE(owner_.control.Start({}).ok());
  v1::StopRequest request;
  request.set_wait_ns(INT64_MAX);
  v1::StopResponse response;
  grpc::ClientContext* const context = To();
  context->set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
  EXPECT_FALSE(agent_.Stop(context, request, &response).ok());
  EXPECT_EQ(owner_.control.WaitForStop("", 200'000'000)->state, agent::SessionState::kRecording);
}

TEST_F(ServerTest, ProfileReturnsAFileForEachWorker) {
  tf::ProfileResponse reply;
  std::future<grpc::Status> profile = BeginProfile(To(), reply);
  Terminate("another run");
  owner_.AnnotateOnceRecording("the owner's");
  neighbour_.AnnotateOnceRecording("the neighbour's");
  Terminate("run");
  ASSERT_TRUE(profile.get().ok());
  ASSERT_EQ(reply.tool_data_size(), 2);
  EXPECT_TRUE(Has(reply.tool_data(0).data(), "the owner's") && Has(reply.tool_data(1).data(), "the neighbour's"));
  EXPECT_EQ(reply.tool_data(1).name(), "pid2.xplane.pb");
  EXPECT_FALSE(owner_.control.Status().session || neighbour_.control.Status().session);
}

TEST_F(ServerTest, ProfileNamesTheWorkersThatFailed) {
  ASSERT_TRUE(neighbour_.control.Start({.owner = "alice"}).ok());
  tf::ProfileResponse reply;
  std::future<grpc::Status> profile = BeginProfile(To(), reply);
  owner_.AnnotateOnceRecording("work");
  Terminate("run");
  ASSERT_TRUE(profile.get().ok());
  ASSERT_EQ(reply.tool_data_size(), 2);
  EXPECT_EQ(reply.tool_data(0).name(), "xplane.pb");
  EXPECT_TRUE(Has(reply.tool_data(1).data(), "pid 2 failed: a session of alice"));
  EXPECT_TRUE(neighbour_.host.session_active);
}

TEST_F(ServerTest, AnAbandonedProfileStopsAndCanStillBeCollected) {
  tf::ProfileResponse reply;
  grpc::ClientContext* const context = To();
  std::future<grpc::Status> profile = BeginProfile(context, reply);
  neighbour_.AnnotateOnceRecording("work");
  context->TryCancel();
  EXPECT_FALSE(profile.get().ok());
  ASSERT_TRUE(Eventually([&] { return !owner_.host.session_active && !neighbour_.host.session_active; }));
  EXPECT_TRUE(Has(Download("2-1", {}), "work"));
}

TEST_F(ServerTest, EachSnapshotHasWhatCameSinceTheLast) {
  tf::ProfileResponse snapshot;
  tf::ContinuousProfilingResponse started;
  EXPECT_EQ(xprof_.GetSnapshot(To(), {}, &snapshot).error_code(), grpc::StatusCode::NOT_FOUND);
  ASSERT_TRUE(xprof_.StartContinuousProfiling(To(), {}, &started).ok());
  EXPECT_EQ(xprof_.StartContinuousProfiling(To(), {}, &started).error_code(), grpc::StatusCode::ALREADY_EXISTS);
  for (const std::string name : {"alpha", "omega"}) {
    neighbour_.Annotate(name);
    ASSERT_TRUE(xprof_.GetSnapshot(To(), {}, &snapshot).ok());
    // An earlier event's name may be there, without the event.
    EXPECT_TRUE(Has(snapshot.xspace(), name) && Has(snapshot.xspace(), R"("seen":1,"delivered":1,)"));
  }
  tf::StopContinuousProfilingResponse stopped;
  EXPECT_TRUE(xprof_.StopContinuousProfiling(To(), {}, &stopped).ok());
  EXPECT_FALSE(owner_.control.Status().session || neighbour_.control.Status().session);
  EXPECT_FALSE(owner_.control.Status().ring || neighbour_.control.Status().ring);
}

TEST_F(ServerTest, ContinuousProfilingUsesARingThatIsOnAndLeavesItOn) {
  ASSERT_TRUE(neighbour_.control.Configure({.ring = {{.bytes = 1 << 20}}}).ok());
  tf::ContinuousProfilingResponse started;
  ASSERT_TRUE(xprof_.StartContinuousProfiling(To(), {}, &started).ok());
  ASSERT_TRUE(neighbour_.control.Start({.id = "beside it"}).ok());
  neighbour_.Annotate("alpha");
  tf::ProfileResponse snapshot;
  ASSERT_TRUE(xprof_.GetSnapshot(To(), {}, &snapshot).ok());
  EXPECT_TRUE(Has(snapshot.xspace(), "alpha"));
  tf::StopContinuousProfilingResponse stopped;
  EXPECT_TRUE(xprof_.StopContinuousProfiling(To(), {}, &stopped).ok());
  EXPECT_TRUE(neighbour_.control.Status().ring && !owner_.control.Status().ring);
  EXPECT_EQ(neighbour_.control.Stop("beside it")->delivered(), 1);
}

TEST_F(ServerTest, MonitorGivesStepTimes) {
  const std::jthread steps([&](const std::stop_token& stop) {
    for (const fleetprof_arg number = fleetprof_int("", 0); !stop.stop_requested();) {
      const agent::Range step = neighbour_.recorder.Record({.kind = agent::EventKind::kStep}, "step", {&number, 1});
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      neighbour_.recorder.End(step);
    }
  });
  tf::MonitorResponse reply;
  ASSERT_TRUE(xprof_.Monitor(To(), {}, &reply).ok());
  EXPECT_GE(reply.monitor_result().step_time_ms_min(), 1.99);
  EXPECT_TRUE(Has(reply.data(), "no steps") && Has(reply.data(), "steps (api)")) << reply.data();
}

}  // namespace
}  // namespace fleetprof::service
