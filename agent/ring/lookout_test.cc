#include "agent/ring/lookout.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "agent/ring/ring.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fleetprof::agent {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int64_t kMs = 1'000'000;
constexpr SourceSet kSources = Bit(SourceId::kAnnotations) | Bit(SourceId::kTorch);

std::atomic<int64_t> ahead_ns = 0;

// With this clock a tick is a nanosecond, and the lookout is told so.
class LookoutTest : public testing::Test {
 protected:
  void Watch(const std::vector<std::string>& texts, const std::string& step_scope = "") {
    std::vector<local::TriggerRule> rules;
    rules.reserve(texts.size());
    for (const std::string& text : texts) rules.push_back(local::ParseTriggerRule(text).value);
    lookout_.emplace(rules, step_scope, [this](const Sighting& seen) {
      seen_.push_back(absl::StrCat(seen.name, " ", (seen.end_unix_ns - seen.start_unix_ns) / kMs, ">",
                                   seen.limit_ns / kMs, seen.is_open ? " open" : "", seen.is_repeat ? " again" : ""));
      return takes_;
    });
    lookout_->SetTime({1, 1, 1}, {2, 2, 2});
  }

  Range Begin(std::string_view name, EventClass type = {}) {
    const uint64_t start = recorder_.clock().Ticks();
    const Range range = recorder_.Begin(type, name);
    auto* const record = static_cast<char*>(range.opaque_record);
    const chunk::Event event{record, chunk::Load<uint64_t>(record)};
    const char* const memory = record - reinterpret_cast<uintptr_t>(record) % 4096;
    lookout_->See({record, memory + size_t{event.name_word()} * 8, 1, start}, chunk::EndOf(record).load(), watched_);
    return range;
  }

  void Pass(int64_t ms) {
    ahead_ns += ms * kMs;
    lookout_->Check(watched_, recorder_.clock().Ticks());
  }

  // Fewer than fill a chunk's first page.
  void Work(std::string_view name, int64_t ms, int count = 1, EventClass type = {}) {
    for (int i = 0; i < count; ++i) {
      const Range range = Begin(name, type);
      ahead_ns += ms * kMs;
      recorder_.End(range);
      Pass(0);
    }
  }

  Recorder recorder_{Clock([] { return ahead_ns.load() + 1; })};
  std::unique_ptr<Window> window_ = *recorder_.Open(kSources, 1 << 20);
  std::optional<Lookout> lookout_;
  std::vector<Lookout::Watched> watched_;
  std::vector<std::string> seen_;
  bool takes_ = true;
};

TEST_F(LookoutTest, ALimitIsForItsNameAlone) {
  Watch({"request>200ms", "gloo:*>1s"});
  Work("request", 200);
  Work("requests", 900);
  Work("gloo:all_reduce", 900);
  Work("request", 201);
  Work("gloo:barrier", 1001);
  EXPECT_THAT(seen_, ElementsAre("request 201>200", "gloo:barrier 1001>1000"));
  EXPECT_THAT(watched_, IsEmpty());
}

TEST_F(LookoutTest, AMultipleWaitsForAMedianWhichFollowsTheWork) {
  Watch({"a>3x+5ms"});
  Work("a", 10, 8);
  Work("a", 5000);
  Work("a", 10, 7);
  Work("a", 35);
  EXPECT_THAT(seen_, IsEmpty());
  Work("a", 36);
  EXPECT_THAT(seen_, ElementsAre("a 36>35"));
  Work("a", 30, 64);
  Work("a", 95);
  Work("a", 96);
  EXPECT_THAT(seen_, ElementsAre("a 36>35", "a 96>95"));
}

TEST_F(LookoutTest, StepMeansTheBestKindOfStepSoFar) {
  constexpr EventClass kModule{SourceId::kTorch, EventKind::kScope, Role::kModuleStep};
  Watch({"step>100ms"}, "iteration");
  Work("Net", 101, 1, kModule);
  Work("iteration", 50);
  Work("Net", 102, 1, kModule);
  Work("iteration", 103);
  EXPECT_THAT(seen_, ElementsAre("Net 101>100", "iteration 103>100"));
}

TEST_F(LookoutTest, AHangIsOfferedUntilItIsTakenAndThenNoMore) {
  Watch({"wait>1s:open", "slow>1s"});
  const Range wait = Begin("wait");
  Begin("slow");
  takes_ = false;
  Pass(1000);
  Pass(100);
  takes_ = true;
  Pass(100);
  Pass(100);
  recorder_.End(wait);
  Pass(100);
  EXPECT_THAT(seen_, ElementsAre("wait 1100>1000 open", "wait 1200>1000 open again"));
}

TEST_F(LookoutTest, AHangThatEndsBetweenTwoLooksIsStillSeen) {
  Watch({"wait>1s:open"});
  Work("wait", 1050);
  EXPECT_THAT(seen_, ElementsAre("wait 1050>1000"));
}

TEST(LookoutInARingTest, NewRulesFindWhatIsOpenAlreadyAndNoWrapHidesIt) {
  Recorder recorder(Clock::Best());
  const std::unique_ptr<Ring> ring = *Ring::Open(recorder, kSources, 1 << 20, nullptr);
  ASSERT_TRUE(ring->Settle(1 << 20, -1, 0).ok());
  const Range ended = recorder.Begin({}, "slow");
  const Range open = recorder.Begin({}, "slow");
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  recorder.End(ended);
  ring->Tend();
  int sightings = 0;
  ring->Watch(std::make_unique<Lookout>(std::vector{local::ParseTriggerRule("slow>1us").value}, "",
                                        [&](const Sighting&) { return ++sightings > 0; }));
  for (int i = 0; i < 200'000; ++i) {
    recorder.End(recorder.Begin({}, "busy"));
    if (i % 1000 == 0) ring->Tend();
  }
  EXPECT_EQ(sightings, 0);
  recorder.End(open);
  ring->Tend();
  ring->Tend();
  EXPECT_EQ(sightings, 1);
}

}  // namespace
}  // namespace fleetprof::agent
