#include "agent/session/controller.h"

#include <dlfcn.h>

#include "agent/session/test_host.h"
#include "agent/sources/loaded_library.h"
#include "gtest/gtest.h"

namespace fleetprof::agent {
namespace {

constexpr int64_t kMinute = 60'000'000'000;

bool Says(const absl::Status& status, std::string_view text) {
  return status.message().find(text) != std::string_view::npos;
}

bool Warns(const trace::CaptureReport& report, std::string_view text) {
  return std::ranges::any_of(report.warnings,
                             [&](const std::string& warning) { return warning.find(text) != std::string::npos; });
}

TEST(Controller, RecordsOnlyBetweenStartAndStop) {
  TestAgent agent({{"RANK", "3"}});
  agent.Annotate("before");
  ASSERT_TRUE(agent.control.Start({.id = "a", .owner = "alice", .sources = {"annotations"}}).ok());
  EXPECT_TRUE(agent.host.annotating && agent.host.session_active);
  EXPECT_TRUE(absl::IsFailedPrecondition(agent.control.Collect("a", {}).status()));
  EXPECT_TRUE(absl::IsFailedPrecondition(agent.control.Release("a")));
  agent.Annotate("during", 5);
  const trace::CaptureReport report = *agent.control.Stop("a");
  agent.Annotate("after");
  EXPECT_FALSE(agent.host.annotating || agent.host.session_active);
  EXPECT_EQ(report.delivered(), 5);
  EXPECT_EQ(report.identity.rank, 3);
  EXPECT_EQ(report.identity.labels.at("team"), "search");
  EXPECT_EQ(report.stop_reason, "request");
  EXPECT_TRUE(report.warnings.empty());
  EXPECT_EQ(*agent.control.Stop("a"), report);
}

TEST(Controller, AHeldSessionRecordsNothingUntilItIsScheduled) {
  TestAgent agent;
  ASSERT_EQ(agent.control.Start({.id = "a", .hold_ns = kMinute, .memo = "first"})->state, SessionState::kHeld);
  agent.Annotate("too early");
  EXPECT_TRUE(absl::IsAlreadyExists(agent.control.Start({.id = "b"}).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(agent.control.Schedule("a", UnixNanos() + 60 * kMinute, "").status()));
  const int64_t instant = UnixNanos() + 20'000'000;
  ASSERT_TRUE(agent.control.Schedule("a", instant, "second").ok());
  EXPECT_EQ(agent.control.Schedule("a", 0, "a repeat")->memo, "second");
  ASSERT_TRUE(Eventually([&] { return agent.control.Status().session->state == SessionState::kRecording; }));
  agent.Annotate("work");
  const trace::CaptureReport report = *agent.control.Stop("a");
  EXPECT_EQ(report.delivered(), 1);
  EXPECT_GE(report.start_unix_ns, instant);
}

TEST(Controller, AHeldSessionThatIsAbandonedLeavesNothing) {
  TestAgent agent;
  ASSERT_TRUE(agent.control.Start({.id = "a", .hold_ns = kMinute}).ok());
  EXPECT_TRUE(absl::IsAborted(agent.control.Stop("a").status()));
  agent.control.Start({.id = "b", .hold_ns = 1'000'000}).IgnoreError();
  ASSERT_TRUE(Eventually([&] { return !agent.control.Status().session; }));
  EXPECT_TRUE(Says(agent.control.Schedule("b", 0, "").status(), "nobody told it when to begin"));
  EXPECT_FALSE(agent.host.session_active);
}

TEST(Controller, ASummaryCountsEveryRangeInBoundedSpace) {
  TestAgent agent;
  ASSERT_TRUE(agent.control.Start({.id = "a", .buffer_bytes = 4 << 20}).ok());
  const Range outer = agent.recorder.Begin({}, "outer");
  for (int i = 0; i < 5000; ++i) agent.Annotate("name " + std::to_string(i));
  const Range collective = agent.recorder.Begin({.role = Role::kCollective}, "all_reduce");
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  agent.recorder.End(collective);
  agent.recorder.End(outer);
  EXPECT_TRUE(absl::IsFailedPrecondition(agent.control.Summarize("a").status()));
  ASSERT_TRUE(agent.control.Stop("a").ok());

  const trace::Digest digest = *agent.control.Summarize("a");
  const auto named = [&](std::string_view name) {
    return std::ranges::find(digest.names, name, &trace::Digest::Name::name);
  };
  ASSERT_EQ(digest.names.size(), 24);
  ASSERT_NE(named("outer"), digest.names.end());
  ASSERT_NE(named("(other names)"), digest.names.end());
  EXPECT_EQ(digest.self_ns, named("outer")->longest_ns);
  EXPECT_EQ(digest.collective_calls, 1);
  EXPECT_GT(digest.collective_ns, 1'000'000);
  EXPECT_LT(named("outer")->self_ns, digest.self_ns - digest.collective_ns);
}

TEST(Controller, ATraceThatADownloadHoldsCountsAgainstTheOwnersLimit) {
  TestAgent agent({{"FLEETPROF_MAX_BUFFER", "4MiB"}});
  EXPECT_TRUE(Says(agent.control.Start({.buffer_bytes = 5 << 20}).status(), "FLEETPROF_MAX_BUFFER"));
  const auto record = [&] {
    if (!agent.control.Start({.force = true}).ok()) return false;
    agent.Annotate("work");
    return agent.control.Stop("").ok();
  };
  ASSERT_TRUE(record() && record());
  std::shared_ptr<const ExportPlan> download = *agent.control.Collect("", {});
  EXPECT_FALSE(record());
  ASSERT_TRUE(agent.control.Release("").ok());
  EXPECT_TRUE(Says(agent.control.Start({}).status(), "downloads of earlier traces"));
  download.reset();
  EXPECT_TRUE(record());
}

TEST(Controller, RefusesASecondStartAndKeepsTheFirstWhole) {
  TestAgent agent;
  ASSERT_TRUE(agent.control.Start({.id = "a", .owner = "alice"}).ok());
  agent.Annotate("work");
  const absl::Status refused = agent.control.Start({.id = "b", .force = true}).status();
  EXPECT_TRUE(absl::IsAlreadyExists(refused) && Says(refused, "alice")) << refused;
  EXPECT_EQ(agent.control.Start({.id = "a"})->owner, "alice");
  EXPECT_TRUE(absl::IsNotFound(agent.control.Stop("b").status()));
  EXPECT_EQ(agent.control.Stop("")->delivered(), 1);
}

TEST(Controller, OnlyForceDiscardsAnUncollectedTrace) {
  TestAgent agent;
  ASSERT_TRUE(agent.control.Start({.id = "a", .owner = "alice"}).ok());
  ASSERT_TRUE(agent.control.Stop("a").ok());
  EXPECT_TRUE(absl::IsFailedPrecondition(agent.control.Start({}).status()));
  EXPECT_TRUE(Says(agent.control.Start({.sources = {"torhc"}, .force = true}).status(), "annotations, torch"));
  EXPECT_TRUE(agent.control.Collect("a", {}).ok());
  ASSERT_TRUE(agent.control.Start({.owner = "bob", .force = true}).ok());
  EXPECT_TRUE(Says(agent.control.Collect("a", {}).status(), "bob forced a start"));
}

TEST(Controller, ADownloadOutlivesRelease) {
  TestAgent agent;
  ASSERT_TRUE(agent.control.Start({.id = "a"}).ok());
  agent.Annotate("first session", 1000);
  ASSERT_TRUE(agent.control.Stop("a").ok());
  const std::shared_ptr<const ExportPlan> plan = *agent.control.Collect("a", {});
  EXPECT_TRUE(agent.control.Release("a").ok() && agent.control.Release("a").ok());
  ASSERT_TRUE(agent.control.Start({}).ok());
  agent.Annotate("second session", 1000);
  std::string bytes;
  ASSERT_TRUE(plan->Write(0, 0, [&](std::string_view piece) { return bytes += piece, absl::OkStatus(); }).ok());
  EXPECT_NE(bytes.find("first session"), std::string::npos);
  EXPECT_EQ(bytes.find("second session"), std::string::npos);
}

TEST(Controller, AVanishedClientLeavesNothing) {
  TestAgent agent({{"FLEETPROF_TIME_LIMIT", "5ms"}, {"FLEETPROF_KEEP", "5ms"}});
  EXPECT_TRUE(Says(agent.control.Start({.duration_ns = kMinute}).status(), "FLEETPROF_TIME_LIMIT"));
  ASSERT_TRUE(agent.control.Start({.id = "a"}).ok());
  ASSERT_TRUE(Eventually([&] { return !agent.control.Status().session; }));
  EXPECT_FALSE(agent.host.annotating);
  EXPECT_TRUE(Says(agent.control.Stop("a").status(), "expired"));
  EXPECT_EQ(agent.control.Start({.in_process = true})->deadline_unix_ns, 0);
}

TEST(Controller, StopsAfterItsDuration) {
  TestAgent agent;
  ASSERT_TRUE(agent.control.Start({.duration_ns = 1'000'000}).ok());
  EXPECT_EQ(agent.control.WaitForStop("", kMinute)->state, SessionState::kStopped);
  const trace::CaptureReport report = *agent.control.Stop("");
  EXPECT_EQ(report.stop_reason, "duration");
  EXPECT_TRUE(Warns(report, "The trace is empty (annotations: saw no events"));
}

TEST(Controller, StopsAtTheEndOfTheLastWantedStep) {
  TestAgent agent;
  ASSERT_TRUE(agent.control.Start({.steps = 3, .step_scope = "decode"}).ok());
  agent.Annotate("decode", 50);
  ASSERT_EQ(agent.control.WaitForStop("", kMinute)->state, SessionState::kStopped);
  const trace::CaptureReport report = *agent.control.Stop("");
  EXPECT_EQ(report.stop_reason, "steps");
  EXPECT_EQ(report.steps.count, 3);
}

TEST(Controller, WaitsForItsStartTime) {
  TestAgent agent;
  EXPECT_EQ(agent.control.Start({.start_unix_ns = UnixNanos() + 5 * kMinute})->state, SessionState::kStarting);
  agent.Annotate("too early");
  EXPECT_EQ(agent.control.Stop("")->delivered(), 0);
  const int64_t soon = UnixNanos() + 20'000'000;
  ASSERT_TRUE(agent.control.Start({.duration_ns = 1, .start_unix_ns = soon, .force = true}).ok());
  ASSERT_TRUE(agent.control.WaitForStop("", kMinute).ok());
  EXPECT_GE(agent.control.Stop("")->start_unix_ns, soon);
}

TEST(Controller, AFullBudgetReportsTheExactLoss) {
  TestAgent agent;
  ASSERT_TRUE(agent.control.Start({.buffer_bytes = 1 << 20}).ok());
  agent.Annotate("work", 100'000);
  const trace::CaptureReport report = *agent.control.Stop("");
  const trace::EventCounts& counts = report.sources.front().counts;
  EXPECT_EQ(counts.seen(), 100'000);
  EXPECT_GT(counts.delivered, 45'000);
  EXPECT_LT(report.used_bytes, 1 << 20);
  EXPECT_TRUE(Warns(report, "dropped " + std::to_string(*counts.dropped) + " events of 100000"));
}

TEST(Controller, SaysWhenThereIsNoThreadToBeHad) {
  TestAgent agent;
  agent.host.out_of_threads = true;
  EXPECT_TRUE(absl::IsResourceExhausted(agent.control.Start({}).status()));
  agent.host.out_of_threads = false;
  EXPECT_TRUE(agent.control.Start({}).ok());
}

TEST(Controller, OfRacingStartsExactlyOneWins) {
  TestAgent agent;
  const std::jthread writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) agent.Annotate("work"), std::this_thread::yield();
  });
  for (int round = 0; round < 20; ++round) {
    std::atomic<int> winners = 0;
    std::vector<std::jthread> clients(4);
    for (std::jthread& client : clients)
      client = std::jthread([&] { winners += agent.control.Start({}).ok() ? 1 : 0; });
    clients.clear();
    ASSERT_EQ(winners, 1);
    ASSERT_TRUE(agent.control.Stop("").ok() && agent.control.Collect("", {}).ok() && agent.control.Release("").ok());
  }
}

// Does what the test tells it to.
struct ScriptedSource : Source {
  Availability Probe() override { return {true, "version 1"}; }
  std::vector<std::string> Notes() override { return {"a note"}; }
  void Detach() override { ++detached; }
  absl::Status Attach(const SourceOptions& options) override {
    shapes = options.record_shapes;
    ++tries;
    blocked.wait(true);
    if (ForkGate* const gate = searches_with; gate != nullptr && !FindExport(*gate, "sample_gnu"))
      return absl::UnavailableError("absent");
    return {code, "as scripted"};
  }

  std::atomic<absl::StatusCode> code = absl::StatusCode::kOk;
  std::atomic<ForkGate*> searches_with = nullptr;
  std::atomic<bool> blocked = false;
  std::atomic<bool> shapes = false;
  std::atomic<int> tries = 0;
  std::atomic<int> detached = 0;
};

class SourcesTest : public testing::Test {
 protected:
  Sources WithSource() {
    Sources sources;
    sources[static_cast<size_t>(SourceId::kTorch)].reset(source_);
    return sources;
  }

  // Each of these tests also shows that the other source is unharmed.
  trace::CaptureReport Finish() {
    agent_.Annotate("work");
    trace::CaptureReport report = *agent_.control.Stop("");
    EXPECT_EQ(report.sources[0].counts.delivered, 1);
    EXPECT_TRUE(agent_.control.Release("").ok());
    return report;
  }

  ScriptedSource* source_ = new ScriptedSource;
  TestAgent agent_{{}, WithSource()};
};

TEST_F(SourcesTest, AttachesForTheSessionAlone) {
  ASSERT_TRUE(agent_.control.Start({.record_shapes = true}).ok());
  EXPECT_TRUE(source_->shapes);
  EXPECT_EQ(source_->detached, 0);
  const trace::CaptureReport report = Finish();
  EXPECT_EQ(report.sources[1].detail, "version 1");
  EXPECT_TRUE(Warns(report, "torch: a note."));
  ASSERT_TRUE(agent_.control.Start({}).ok());
  EXPECT_EQ(source_->detached, 1);
  EXPECT_FALSE(source_->shapes);
}

TEST_F(SourcesTest, AMissingSourceWarnsOnlyIfItWasNamed) {
  source_->code = absl::StatusCode::kUnavailable;
  ASSERT_TRUE(agent_.control.Start({}).ok());
  const trace::CaptureReport report = Finish();
  EXPECT_EQ(report.sources[1].state, trace::SourceState::kUnavailable);
  EXPECT_FALSE(Warns(report, "as scripted"));
  ASSERT_TRUE(agent_.control.Start({.sources = {"annotations", "torch"}}).ok());
  EXPECT_TRUE(Warns(Finish(), "torch: could not run: as scripted."));
}

TEST_F(SourcesTest, PicksUpALibraryThatLoadsLate) {
  source_->code = absl::StatusCode::kUnavailable;
  ASSERT_TRUE(agent_.control.Start({}).ok());
  ASSERT_TRUE(Eventually([&] { return source_->tries > 3; }));
  source_->code = absl::StatusCode::kOk;
  const int tries = source_->tries;
  ASSERT_TRUE(Eventually([&] { return source_->tries > tries + 1; }));
  const trace::SourceReport report = Finish().sources[1];
  EXPECT_EQ(report.state, trace::SourceState::kRecorded);
  EXPECT_TRUE(report.detail.starts_with("version 1. It was found ")) << report.detail;
}

TEST(AbsentLibrary, ItsSourcesAreNotAskedAgainUntilOneIsLoaded) {
  Sources sources;
  const auto add = [&](SourceId id) {
    auto* const source = new ScriptedSource;
    sources[static_cast<size_t>(id)].reset(source);
    return source;
  };
  const std::array absent = {add(SourceId::kTorch), add(SourceId::kCupti), add(SourceId::kOpenCl)};
  const ScriptedSource& present = *add(SourceId::kPython);
  TestAgent agent({}, std::move(sources));
  for (ScriptedSource* source : absent) source->searches_with = &agent.host;
  ASSERT_TRUE(agent.control.Start({.sources = {"torch", "cupti", "opencl", "python"}}).ok());
  ASSERT_TRUE(Eventually([&] { return present.tries > 8; }));
  for (const ScriptedSource* source : absent) EXPECT_EQ(source->tries, 1);

  // Whichever thread watched for the others is woken by this, and another must take its place.
  ASSERT_NE(dlopen("agent/sources/libsample_sysv.so", RTLD_NOW), nullptr);
  for (const ScriptedSource* source : absent) ASSERT_TRUE(Eventually([&] { return source->tries == 2; }));
  ASSERT_NE(dlopen("agent/sources/libsample_gnu.so", RTLD_NOW), nullptr);
  for (const ScriptedSource* source : absent) ASSERT_TRUE(Eventually([&] { return source->tries > 3; }));
  const trace::CaptureReport report = *agent.control.Stop("");
  EXPECT_EQ(std::ranges::count_if(
                report.sources,
                [](const trace::SourceReport& source) { return source.state == trace::SourceState::kUnavailable; }),
            0);
}

TEST_F(SourcesTest, AFailedSourceHasUnknownLossesAndIsTriedAgainNextTime) {
  source_->code = absl::StatusCode::kInternal;
  ASSERT_TRUE(agent_.control.Start({}).ok());
  const trace::CaptureReport report = Finish();
  EXPECT_EQ(report.sources[1].state, trace::SourceState::kFailed);
  EXPECT_EQ(report.sources[1].counts.dropped, std::nullopt);
  source_->code = absl::StatusCode::kOk;
  ASSERT_TRUE(agent_.control.Start({}).ok());
  EXPECT_EQ(Finish().sources[1].state, trace::SourceState::kRecorded);
}

TEST_F(SourcesTest, ASourceThatFailedForTheFlightRecorderBeginsAndEndsWithEachSession) {
  source_->code = absl::StatusCode::kAborted;
  ASSERT_TRUE(agent_.control.SetFlightRecorder({.bytes = 1 << 20}, {}).ok());
  ASSERT_TRUE(Eventually([&] { return agent_.core.runner.attached() != 0 && source_->tries == 1; }));
  // It waits for the answers of its sources.
  ASSERT_TRUE(Eventually([&] {
    const bool has_begun = agent_.control.Start({.duration_ns = 1, .from_ring = true}).ok();
    const bool has_failed = has_begun && Warns(*agent_.control.Stop(""), "as scripted");
    return agent_.control.Release("").ok() && has_failed;
  }));
  source_->code = absl::StatusCode::kOk;
  ASSERT_TRUE(agent_.control.Start({}).ok());
  EXPECT_EQ(source_->detached, 1);
  EXPECT_EQ(Finish().sources[1].state, trace::SourceState::kRecorded);
  EXPECT_TRUE(Eventually([&] { return source_->detached == 2; }));
}

TEST_F(SourcesTest, ASourceThatFailedForAWholeRunStaysAttachedThroughASession) {
  source_->code = absl::StatusCode::kAborted;
  const auto run = agent_.core.runner.Acquire(Bit(SourceId::kTorch), {});
  run->WaitForFirstTry(std::chrono::minutes(1));
  for (int session = 0; session < 2; ++session) {
    ASSERT_TRUE(agent_.control.Start({}).ok());
    Finish();
  }
  EXPECT_EQ(source_->detached, 0);
}

TEST_F(SourcesTest, EventsThatAreDroppedBesideAnEmptyBufferAreNotBlamedOnIt) {
  ASSERT_TRUE(agent_.control.Start({}).ok());
  agent_.recorder.Count(SourceId::kTorch, Loss::kDropped);
  EXPECT_TRUE(Warns(Finish(), "torch: dropped 1 event of 1, although the buffer had room"));
}

TEST_F(SourcesTest, ASourceThatBlocksHoldsUpNothing) {
  source_->blocked = true;
  ASSERT_TRUE(agent_.control.Start({}).ok());
  EXPECT_TRUE(Warns(Finish(), "torch: it was still waiting to attach"));
  source_->blocked = false;
  source_->blocked.notify_all();
}

TEST_F(SourcesTest, NoSourceIsCalledOnceTheProcessExits) {
  ASSERT_TRUE(agent_.control.Start({}).ok());
  agent_.host.RunExitHandlers();
  const int tries = source_->tries;
  Finish();
  ASSERT_TRUE(agent_.control.Start({}).ok());
  EXPECT_EQ(source_->tries, tries);
  EXPECT_EQ(source_->detached, 0);
}

}  // namespace
}  // namespace fleetprof::agent
