#include "client/capture.h"

#include <csignal>
#include <utility>

#include "client/fake_servers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "trace/test_folder.h"

namespace fleetprof::client {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Property;
using trace::Contents;
using trace::FileNames;
using trace::Outcome;

const grpc::Status kCut(grpc::UNAVAILABLE, "cut");

class CaptureTest : public ::testing::Test {
 protected:
  std::vector<Process> Find(const std::vector<std::string>& targets) {
    return FindProcesses(*ParseTargets(targets), timeout_);
  }
  std::vector<Result> CaptureAll(const std::vector<std::string>& targets) {
    return Capture(Find(targets), options_, run_);
  }
  Result CaptureOne(grpc::Service& service) { return CaptureAll({FakeServer(service).address()}).at(0); }

  std::string Saved(const Result& result, size_t part = 0) {
    EXPECT_EQ(result.error, absl::OkStatus());
    return Contents(run_.path() / result.record.value().parts.at(part).name);
  }

  trace::TestFolder logdir_;
  trace::RunFolder run_ = *trace::RunFolder::Create(logdir_.path());
  CaptureOptions options_{.session = {.owner = "alice@laptop", .duration = absl::Milliseconds(1)}};
  absl::Duration timeout_ = absl::Seconds(30);
};

auto Offset(uint64_t offset) { return Property(&v1::CollectRequest::offset, offset); }

TEST_F(CaptureTest, SavesEveryPartAndOnlyThenReleases) {
  FakeAgent agent({{.parts = {"first part", "second"}}});
  agent[0].on_call = [&](grpc::ServerContext*, const std::string& method) {
    EXPECT_EQ(FileNames(run_.path()).size(), method == "Release" ? 3 : 0);
    return grpc::Status();
  };
  const Result result = CaptureOne(agent);
  EXPECT_EQ(Saved(result, 0), "first part");
  EXPECT_EQ(Saved(result, 1), "second");
  EXPECT_TRUE(agent[0].released);
  EXPECT_EQ(agent[0].collects[0].compression(), v1::COMPRESSION_NONE);
}

TEST_F(CaptureTest, Decompresses) {
  FakeAgent agent;
  options_.save.always_compress = true;
  EXPECT_EQ(Saved(CaptureOne(agent)), "0123456789");
  EXPECT_EQ(agent[0].collects[0].compression(), v1::COMPRESSION_ZSTD);
}

TEST_F(CaptureTest, AStreamThatIsCutAfterEveryPieceResumes) {
  FakeAgent agent;
  agent[0].on_piece = [&](grpc::ServerContext*, v1::CollectResponse& piece) {
    return piece.offset() == agent[0].collects.back().offset() ? grpc::Status() : kCut;
  };
  EXPECT_EQ(Saved(CaptureOne(agent)), "0123456789");
  EXPECT_THAT(agent[0].collects, ElementsAre(Offset(0), Offset(4), Offset(8)));
}

TEST_F(CaptureTest, ADamagedPieceIsFetchedAgain) {
  const std::vector<std::function<void(v1::CollectResponse&)>> damages = {
      [](auto& piece) { piece.set_data("XXXX"); },  [](auto& piece) { piece.set_compression(v1::COMPRESSION_ZSTD); },
      [](auto& piece) { piece.set_offset(8); },     [](auto& piece) { piece.set_part_bytes(8); },
      [](auto& piece) { piece.set_part_count(2); },
  };
  for (const auto& damage : damages) {
    FakeAgent agent;
    agent[0].on_piece = [&](grpc::ServerContext*, v1::CollectResponse& piece) {
      if (piece.offset() == 4 && agent[0].collects.size() == 1) damage(piece);
      return grpc::Status();
    };
    EXPECT_EQ(Saved(CaptureOne(agent)), "0123456789");
    EXPECT_THAT(agent[0].collects, ElementsAre(Offset(0), Offset(4)));
  }
}

TEST_F(CaptureTest, ADownloadThatNeverMendsLeavesNothingAndCanBeCollectedLater) {
  timeout_ = absl::Seconds(2);
  for (const bool freeze : {false, true}) {
    FakeAgent agent;
    const FakeServer server(agent);
    std::atomic<bool> broken = true;
    agent[0].on_piece = [&](grpc::ServerContext* context, v1::CollectResponse& piece) {
      if (!broken || piece.offset() != 8) return grpc::Status();
      piece.set_crc32c(0);
      return freeze ? Freeze(context) : grpc::Status();
    };
    const trace::TestFolder logdir;
    run_ = *trace::RunFolder::Create(logdir.path());
    const Result failed = CaptureAll({server.address()}).at(0);
    EXPECT_THAT(failed.error.message(), AllOf(HasSubstr("byte 8 of 10"), HasSubstr(freeze ? "no answer" : "checksum")));
    EXPECT_TRUE(failed.collectable);
    EXPECT_FALSE(agent[0].released);
    EXPECT_FALSE(std::filesystem::exists(run_.path()));

    broken = false;
    EXPECT_EQ(Saved(CollectAll(Find({server.address()}), {}, run_).at(0)), "0123456789");
  }
}

TEST_F(CaptureTest, AFullDiskIsNotRetriedAndReleasesNothing) {
  FakeAgent agent;
  // gRPC may log meanwhile, and stderr may be a file.
  std::signal(SIGXFSZ, SIG_IGN);
  const Result result = [&] {
    const trace::FileSizeLimit limit(6);
    return CaptureOne(agent);
  }();
  EXPECT_THAT(result.error.message(), HasSubstr("fake_pid1.xplane.pb"));
  EXPECT_TRUE(result.collectable);
  EXPECT_EQ(agent[0].collects.size(), 1);
  EXPECT_FALSE(agent[0].released);
}

TEST_F(CaptureTest, CallsWhoseConnectionBreaksAreRepeatedWithTheSameId) {
  FakeAgent agent;
  std::string previous;
  agent[0].on_call = [&](grpc::ServerContext*, const std::string& method) {
    return std::exchange(previous, method) == method ? grpc::Status() : kCut;
  };
  EXPECT_EQ(Saved(CaptureOne(agent)), "0123456789");
  ASSERT_EQ(agent[0].starts.size(), 2);
  EXPECT_EQ(agent[0].starts[0].session_id(), agent[0].starts[1].session_id());
  EXPECT_TRUE(agent[0].released);
}

TEST_F(CaptureTest, AFailedReleaseIsOnlyAWarning) {
  FakeAgent agent;
  agent[0].on_call = [](grpc::ServerContext*, const std::string& method) {
    return method == "Release" ? grpc::Status(grpc::INTERNAL, "oops") : grpc::Status();
  };
  const Result result = CaptureOne(agent);
  EXPECT_EQ(Saved(result), "0123456789");
  EXPECT_THAT(result.warnings, ElementsAre(HasSubstr("oops")));
}

TEST_F(CaptureTest, NeighboursShareAnEpochAndAreCapturedOnce) {
  constexpr int64_t kYear = int64_t{365} * 86400 * 1'000'000'000;
  FakeAgent agent({{.pid = 1, .parts = {"one"}},
                   {.pid = 2, .parts = {"two"}},
                   {.pid = 3, .parts = {"three"}, .clock_ahead_ns = -kYear}});
  const FakeServer server(agent);
  const FakeServer other_address(agent);
  const std::vector<Result> results = CaptureAll({server.address(), other_address.address()});
  ASSERT_EQ(results.size(), 3);
  EXPECT_EQ(Saved(results[0]), "one");
  EXPECT_EQ(Saved(results[1]), "two");
  EXPECT_EQ(results[1].process.name, server.address() + " pid 2");
  const int64_t epoch = agent[0].collects.at(0).time_base().epoch_unix_ns();
  EXPECT_EQ(epoch, agent[0].session.start_unix_ns() - absl::ToInt64Nanoseconds(kEpochMargin));
  EXPECT_EQ(agent[1].collects.at(0).time_base().epoch_unix_ns(), epoch);
  EXPECT_EQ(agent[1].session.start_unix_ns(), agent[0].session.start_unix_ns());
  const v1::TimeBase& behind = agent[2].collects.at(0).time_base();
  EXPECT_EQ(behind.epoch_unix_ns(), epoch);
  EXPECT_LE(std::abs(behind.offset_ns() - kYear), behind.error_ns());
  EXPECT_NE(agent[0].session.id(), agent[1].session.id());
}

TEST_F(CaptureTest, AnEmptyProcessGetsATraceOnlyIfAllAreEmpty) {
  FakeAgent launcher_and_worker({{.pid = 1, .events = 0}, {.pid = 2}});
  const Result launcher = CaptureOne(launcher_and_worker);
  EXPECT_EQ(launcher.record.value().outcome, Outcome::kEmpty);
  EXPECT_THAT(launcher.record->parts, IsEmpty());
  EXPECT_TRUE(launcher_and_worker[0].released);

  FakeAgent idle({{.events = 0}});
  const Result alone = CaptureOne(idle);
  EXPECT_EQ(alone.record.value().outcome, Outcome::kEmpty);
  EXPECT_EQ(Saved(alone), "0123456789");
}

TEST_F(CaptureTest, FrozenBusyAndDeadProcessesSpoilNobodyElse) {
  timeout_ = absl::Seconds(2);
  FakeAgent agent({{.pid = 1}, {.pid = 2}, {.pid = 3}});
  agent[1].on_call = [](grpc::ServerContext* context, const std::string& method) {
    return method == "Stop" ? Freeze(context) : grpc::Status();
  };
  agent[2].on_call = [](auto*, const auto&) { return grpc::Status(grpc::ALREADY_EXISTS, "bob@desk is recording"); };
  const FakeServer server(agent);
  FakeAgent gone;
  const std::string dead = FakeServer(gone).address();

  const std::vector<Result> results = CaptureAll({server.address(), dead});
  ASSERT_EQ(results.size(), 4);
  EXPECT_EQ(Saved(results[0]), "0123456789");
  EXPECT_THAT(results[1].error.message(), HasSubstr("no answer within 2s"));
  EXPECT_TRUE(results[1].collectable);
  EXPECT_EQ(results[2].error.message(), "bob@desk is recording");
  EXPECT_FALSE(results[2].collectable);
  EXPECT_THAT(results[3].error.message(), HasSubstr("nothing is listening"));
  const std::vector<trace::TargetRecord> records = *trace::ReadRecords(run_.path());
  EXPECT_EQ(std::ranges::count(records, Outcome::kFailed, &trace::TargetRecord::outcome), 3);
}

TEST_F(CaptureTest, TheFleetGoesOnWithoutAProcessThatNeverGetsReady) {
  timeout_ = absl::Hours(1);
  options_.save.pace = {.parallel = 1, .patience = absl::Seconds(1)};
  FakeAgent agent({{.pid = 1}, {.pid = 2}});
  agent[0].on_call = [](grpc::ServerContext* context, const std::string&) { return Freeze(context); };
  const std::vector<Result> results = CaptureAll({FakeServer(agent).address()});
  EXPECT_THAT(results.at(0).error.message(), HasSubstr("--patience"));
  EXPECT_EQ(Saved(results.at(1)), "0123456789");
}

TEST_F(CaptureTest, ASessionThatWasHeldForTooLongIsStartedAnew) {
  FakeAgent agent;
  agent[0].on_call = [](grpc::ServerContext*, const std::string& method) {
    return method == "Schedule" ? grpc::Status(grpc::NOT_FOUND, "forgotten") : grpc::Status();
  };
  EXPECT_EQ(Saved(CaptureOne(agent)), "0123456789");
  ASSERT_EQ(agent[0].starts.size(), 2);
  EXPECT_EQ(agent[0].starts[1].hold_ns(), 0);
  EXPECT_GT(agent[0].starts[1].start_unix_ns(), 0);
}

TEST_F(CaptureTest, EachStageIsAnnouncedInTurn) {
  std::vector<std::pair<Stage, uint64_t>> stages;
  options_.save.on_stage = [&](size_t, Stage stage, uint64_t bytes, const Result&) {
    stages.emplace_back(stage, bytes);
  };
  FakeAgent agent({{.parts = {"012345"}}});
  CaptureOne(agent);
  using enum Stage;
  const std::vector<std::pair<Stage, uint64_t>> expected = {
      {kPreparing, 0}, {kRecording, 0}, {kStopped, 0}, {kSaving, 0}, {kSaving, 4}, {kSaving, 6}, {kDone, 0}};
  EXPECT_EQ(stages, expected);
}

TEST_F(CaptureTest, CancellingAtAnyStageSavesNothingAndFreesTheAgent) {
  for (const Stage when : {Stage::kPreparing, Stage::kRecording, Stage::kStopped, Stage::kSaving}) {
    const std::stop_source cancel;
    options_.save.cancel = cancel.get_token();
    options_.save.on_stage = [&](size_t, Stage stage, uint64_t, const Result&) {
      if (stage == when) cancel.request_stop();
    };
    FakeAgent agent;
    agent[0].starts.emplace_back();
    agent[0].on_piece = [](grpc::ServerContext* context, v1::CollectResponse&) { return Freeze(context); };
    const Result result = CaptureOne(agent);
    EXPECT_TRUE(absl::IsCancelled(result.error)) << result.error;
    EXPECT_TRUE(agent[0].released);
    EXPECT_FALSE(std::filesystem::exists(run_.path()));
  }
}

TEST_F(CaptureTest, StreamsUnderACapShareIt) {
  options_.save.bytes_per_second = 1'000'000;
  FakeAgent agent({{.pid = 1}, {.pid = 2}});
  CaptureAll({FakeServer(agent).address()});
  EXPECT_EQ(std::min(agent[0].collects.at(0).bytes_per_second(), agent[1].collects.at(0).bytes_per_second()), 500'000);
}

TEST_F(CaptureTest, ATraceThatWasSavedButNotReleasedIsNotSavedAgain) {
  FakeAgent agent;
  const FakeServer server(agent);
  agent[0].on_call = [](grpc::ServerContext*, const std::string& method) {
    return method == "Release" ? grpc::Status(grpc::INTERNAL, "oops") : grpc::Status();
  };
  CaptureAll({server.address()});
  agent[0].on_call = nullptr;
  EXPECT_EQ(UnfinishedRun(Find({server.address()})), run_.path().filename());
  EXPECT_EQ(Saved(CollectAll(Find({server.address()}), {}, run_, *trace::ReadRecords(run_.path())).at(0)),
            "0123456789");
  EXPECT_EQ(agent[0].collects.size(), 1);
  EXPECT_TRUE(agent[0].released);
}

TEST_F(CaptureTest, FinishingEarlyStopsAndSaves) {
  std::stop_source finish;
  options_.finish_now = finish.get_token();
  options_.session.duration = absl::Hours(1);
  FakeAgent agent({{.ends_by_itself = false}});
  agent[0].on_call = [&](grpc::ServerContext*, const std::string& method) {
    if (method == "Stop") finish.request_stop();
    return grpc::Status();
  };
  const Result result = CaptureOne(agent);
  EXPECT_EQ(Saved(result), "0123456789");
  EXPECT_EQ(result.report->stop_reason, "request");
}

TEST_F(CaptureTest, AProcessWithoutStepsDoesNotHoldUpItsNeighbours) {
  options_.session.duration = absl::Hours(1);
  options_.session.steps = 5;
  FakeAgent agent({{.pid = 1, .ends_by_itself = false}, {.pid = 2}});
  const std::vector<Result> results = CaptureAll({FakeServer(agent).address()});
  EXPECT_THAT(results.at(0).warnings, ElementsAre(HasSubstr("Mark steps")));
  EXPECT_THAT(results.at(1).warnings, IsEmpty());
  EXPECT_EQ(Saved(results[1]), "0123456789");
}

TEST_F(CaptureTest, CollectLeavesARunningSessionAloneAndSkipsIdleNeighbours) {
  FakeAgent agent({{.pid = 1}, {.pid = 2}});
  const FakeServer server(agent);
  EXPECT_THAT(StopAll(Find({server.address()})).at(1).error.message(), HasSubstr("no session"));
  ASSERT_TRUE(StartAll({Find({server.address()}).at(1)}, options_.session).at(0).error.ok());
  EXPECT_THAT(CollectAll(Find({server.address()}), {}, run_).at(0).error.message(),
              HasSubstr("still recording for alice@laptop"));
  EXPECT_EQ(agent[1].session.state(), v1::Session::RECORDING);

  EXPECT_EQ(StopAll(Find({server.address()})).size(), 1);
  const std::vector<Result> results = CollectAll(Find({server.address()}), {}, run_);
  ASSERT_EQ(results.size(), 1);
  EXPECT_EQ(Saved(results[0]), "0123456789");
}

TEST_F(CaptureTest, AnXprofServersTraceMayExceedGrpcsUsualLimit) {
  FakeXprof server(FakeXprof::Delivery::kInReply, std::string(5 << 20, 'x'));
  EXPECT_EQ(Saved(CaptureOne(server)).size(), 5 << 20);
}

TEST_F(CaptureTest, AFileThatAnXprofServerWroteItselfJoinsTheRun) {
  FakeXprof server(FakeXprof::Delivery::kOnSharedDisk, "xspace");
  EXPECT_EQ(Saved(CaptureOne(server)), "xspace");
  EXPECT_EQ(FileNames(run_.path()).size(), 2);
}

TEST_F(CaptureTest, AnXprofServerThatKeepsItsTraceIsAFailureThatSaysWhere) {
  FakeXprof server(FakeXprof::Delivery::kOnItsOwnDisk, "xspace");
  EXPECT_THAT(CaptureOne(server).error.message(), AllOf(HasSubstr("its own machine"), HasSubstr(run_.path().native())));
  EXPECT_FALSE(std::filesystem::exists(run_.path()));
}

TEST_F(CaptureTest, SomeOtherGrpcServerIsNamedAsSuch) {
  tensorflow::ProfilerService::Service implements_nothing;
  EXPECT_THAT(CaptureOne(implements_nothing).error.message(), HasSubstr("neither"));
}

}  // namespace
}  // namespace fleetprof::client
