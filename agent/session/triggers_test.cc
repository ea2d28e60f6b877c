#include "agent/session/triggers.h"

#include <cmath>

#include "agent/session/test_host.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fleetprof::agent {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int64_t kMinute = 60'000'000'000;

class TriggersTest : public testing::Test {
 protected:
  void Configure(Configuration change) {
    change.ring = {.bytes = 1 << 20, .sources = {"annotations"}};
    ASSERT_TRUE(control_.Configure(change).ok());
  }

  trace::Trigger Next() {
    TriggerNews news = control_.Watch(cursor_, kMinute);
    cursor_ = news.cursor;
    EXPECT_EQ(news.triggers.size(), 1);
    return news.triggers.at(0);
  }

  trace::CaptureReport Snapshot(const trace::Trigger& trigger) {
    control_.WaitForStop(trigger.id, kMinute).IgnoreError();
    return *control_.Stop(trigger.id);
  }

  // The last one's thread may not have ended, and the call would then be suppressed.
  trace::Trigger Call(std::string_view reason) {
    const uint64_t fired = control_.Status().triggers.fired;
    for (uint64_t suppressed = 0; control_.Status().triggers.fired == fired;) {
      suppressed = control_.Status().triggers.suppressed;
      control_.Trigger(reason);
      Eventually([&] {
        const TriggerStatus status = control_.Status().triggers;
        return status.fired > fired || status.suppressed > suppressed;
      });
    }
    return Next();
  }

  std::vector<std::string> Kept() {
    std::vector<std::string> names;
    for (const trace::Trigger& trigger : control_.Watch(std::nullopt, 0).triggers) names.push_back(trigger.name);
    return names;
  }

  TestAgent agent_;
  Controller& control_ = agent_.control;
  uint64_t cursor_ = 0;
};

TEST_F(TriggersTest, AHangKeepsItsPastBesideAnOrdinarySession) {
  Configure({.rules = {{"stuck>1ms:open"}}, .before_ns = kMinute, .after_ns = 1000});
  ASSERT_TRUE(control_.Start({.id = "ordinary"}).ok());
  agent_.Annotate("before", 3);
  agent_.recorder.Begin({}, "stuck");
  const trace::Trigger trigger = Next();
  EXPECT_EQ(trigger.kind, trace::TriggerKind::kHang);
  EXPECT_EQ(trigger.thread_id, syscall(SYS_gettid));
  EXPECT_EQ(trigger.from_unix_ns, trigger.start_unix_ns - kMinute);
  EXPECT_EQ(trigger.until_unix_ns, trigger.end_unix_ns + 1000);
  const trace::CaptureReport report = Snapshot(trigger);
  EXPECT_EQ(report.sources[0].counts, (trace::EventCounts{.delivered = 4, .unfinished = 1}));
  EXPECT_THAT(report.triggers, ElementsAre(trigger));
  EXPECT_TRUE(control_.Collect(trigger.id, {}).ok());
  EXPECT_TRUE(agent_.host.session_active);
  EXPECT_EQ(control_.Stop("")->session_id, "ordinary");
}

TEST_F(TriggersTest, AStormFiresOnceAndTheRestAreCounted) {
  Configure({.rules = {{"slow>1us"}}, .after_ns = 0, .interval_ns = 60 * kMinute});
  for (int i = 0; i < 50; ++i) {
    const Range range = agent_.recorder.Begin({}, "slow");
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    agent_.recorder.End(range);
    control_.Trigger("call");
  }
  Next();
  ASSERT_TRUE(Eventually([&] { return control_.Status().triggers.suppressed == 99; }));
  EXPECT_EQ(control_.Status().triggers.fired, 1);
  Configure({.interval_ns = 0});
  EXPECT_GE(Call("later").suppressed, 99);
}

TEST_F(TriggersTest, TheNewestThreeAreKeptAndThoseThatNobodyCollectedAreCounted) {
  Configure({.after_ns = 0, .interval_ns = 0});
  std::vector<trace::Trigger> triggers;
  for (const char* const reason : {"a", "b", "c", "d", "e"}) {
    Snapshot(triggers.emplace_back(Call(reason)));
    ASSERT_TRUE(triggers.size() != 2 || control_.Release(triggers[1].id).ok());
  }
  EXPECT_THAT(Kept(), ElementsAre("c", "d", "e"));
  EXPECT_EQ(control_.Status().triggers.discarded, 1);
  EXPECT_THAT(control_.Stop(triggers[0].id).status().message(), HasSubstr("for a newer trigger"));
  EXPECT_FALSE(control_.Status().session || agent_.host.session_active);
}

TEST_F(TriggersTest, ASnapshotThatIsUnderWayOutlivesItsRing) {
  Configure({.after_ns = 4 * kMinute});
  agent_.Annotate("work");
  const trace::Trigger trigger = Call("why");
  ASSERT_TRUE(control_.Configure({.ring = RingOptions()}).ok());
  EXPECT_EQ(Snapshot(trigger).delivered(), 1);
  control_.Trigger("with no ring");
  EXPECT_EQ(control_.Status().triggers.suppressed, 0);
}

TEST_F(TriggersTest, OneThatCannotBeKeptIsStillToldAndCounted) {
  Configure({});
  agent_.host.out_of_threads = true;
  EXPECT_EQ(Call("why").name, "why");
  EXPECT_EQ(control_.Status().triggers.discarded, 1);
  EXPECT_THAT(Kept(), IsEmpty());
}

TEST_F(TriggersTest, RulesChangeWithoutEmptyingTheRingAndAMistakeChangesNothing) {
  Configure({.rules = {{"a>1h"}}});
  agent_.Annotate("work");
  Configure({.rules = {{" b>1h "}}, .overhead_limit = 0.5});
  for (const Configuration& bad : std::vector<Configuration>{{.ring = RingOptions(), .rules = {{"c"}}},
                                                             {.ring = {{.bytes = 1}}, .rules = {{"c>1s"}}},
                                                             {.before_ns = -1},
                                                             {.overhead_limit = NAN}}) {
    EXPECT_TRUE(absl::IsInvalidArgument(control_.Configure(bad)));
  }
  EXPECT_THAT(control_.Status().triggers.settings.rules, ElementsAre("b>1h"));
  EXPECT_EQ(control_.Status().overhead_limit, 0.5);
  ASSERT_TRUE(control_.Start({.duration_ns = kMinute, .from_ring = true}).ok());
  EXPECT_EQ(control_.Stop("")->delivered(), 1);
}

TEST_F(TriggersTest, FourCutsAtOnceAndAFifthOnlyByForce) {
  Configure({});
  for (const char* const id : {"a", "b", "c", "d"}) {
    ASSERT_TRUE(control_.Start({.id = id, .duration_ns = kMinute, .from_ring = true}).ok());
    ASSERT_TRUE(control_.Stop(id).ok());
  }
  EXPECT_TRUE(absl::IsFailedPrecondition(control_.Start({.duration_ns = 1, .from_ring = true}).status()));
  ASSERT_TRUE(control_.Start({.duration_ns = 1, .force = true, .from_ring = true}).ok());
  EXPECT_TRUE(absl::IsNotFound(control_.Stop("a").status()));
  EXPECT_TRUE(control_.Stop("b").ok());
}

}  // namespace
}  // namespace fleetprof::agent
