#include "agent/sources/torch/step_tracker.h"

#include <thread>

#include "agent/recorder/test_recorder.h"
#include "agent/sources/torch/range_names.h"
#include "trace/xplane_names.h"

namespace fleetprof::agent::torch {
namespace {

using Events = std::vector<SeenEvent>;

class StepTrackerTest : public RecorderFixture {
 protected:
  void Backward() {
    steps_.OnBackward();
    Advance(10);
  }

  void Optimizer() {
    StepTracker::Nesting nesting = steps_.EnterOptimizer();
    Advance(1);
    steps_.LeaveOptimizer(nesting);
  }

  void EnterModule(std::string_view name) {
    if (steps_.EnterModule()) steps_.BeginModuleStep(name);
    Advance(1);
  }

  Events Close() { return EventsOf(Recording(std::move(window_), "")); }

  const std::string training_{trace::xplane::kOptimizerStep};
  std::unique_ptr<Window> window_ = Open();
  StepTracker steps_{recorder_};
};

TEST_F(StepTrackerTest, ATrainingStepRunsFromTheEndOfOneOptimizerCallToTheEndOfTheNext) {
  for (int step = 0; step < 3; ++step) Backward(), Optimizer();
  Advance(5);
  EXPECT_EQ(Close(), (Events{{training_, 11, 22}, {training_, 22, 33}, {training_, 33, 38, true}}));
}

TEST_F(StepTrackerTest, OptimizersThatShareABackwardPassMakeOneStep) {
  for (int step = 0; step < 2; ++step) Backward(), Optimizer(), Optimizer();
  EXPECT_EQ(Close(), (Events{{training_, 11, 23}, {training_, 23, 24, true}}));
}

TEST_F(StepTrackerTest, WithNoBackwardPassEachOptimizerCallEndsAStep) {
  Optimizer(), Optimizer();
  Advance(1);
  EXPECT_EQ(Close(), (Events{{training_, 1, 2}, {training_, 2, 3, true}}));
}

TEST_F(StepTrackerTest, AnOptimizerInsideAnotherEndsNoStep) {
  StepTracker::Nesting outer = steps_.EnterOptimizer();
  Optimizer();
  Advance(4);
  steps_.LeaveOptimizer(outer);
  Advance(1);
  EXPECT_EQ(Close(), (Events{{training_, 5, 6, true}}));
}

TEST_F(StepTrackerTest, OnlyTheOutermostModuleIsAStep) {
  steps_.LeaveModule();  // It began before the hook was there.
  EXPECT_FALSE(steps_.found_steps());
  EnterModule("Model"), EnterModule("Layer");
  EXPECT_FALSE(steps_.EnterScript("forward").is_step);
  steps_.LeaveModule();
  Advance(1);
  steps_.LeaveModule();
  EXPECT_TRUE(steps_.found_steps());
  EXPECT_EQ(Close(), (Events{{"Model", 0, 3}}));
}

TEST_F(StepTrackerTest, AModuleThatReturnedUnseenHidesNoLaterStep) {
  EXPECT_TRUE(steps_.EnterModule());
  steps_.Reset();
  EXPECT_TRUE(steps_.EnterModule());
}

TEST_F(StepTrackerTest, AScriptThatEndsOnAnotherThreadFreesTheThreadThatBeganIt) {
  EXPECT_FALSE(steps_.EnterScript("helper").is_step);
  StepTracker::ScriptCall call = steps_.EnterScript("forward");
  EXPECT_TRUE(call.is_step);
  EXPECT_FALSE(steps_.EnterScript("forward").is_step);
  std::thread([&] {
    EXPECT_TRUE(steps_.EnterScript("forward").is_step);
    call.nesting.Leave();
  }).join();
  EXPECT_TRUE(steps_.EnterScript("forward").is_step);
}

TEST(RangeNamesTest, ACollectiveIsABackendsRange) {
  for (const char* name : {"gloo:all_reduce", "nccl:send 0->1", "xccl:_all_gather_base", "mpi:barrier"}) {
    EXPECT_TRUE(IsCollective(name)) << name;
  }
  for (const char* name : {"c10d::allreduce_", "nccl::launch", "phase:decode", "nccl", "nccl:", ":", ""}) {
    EXPECT_FALSE(IsCollective(name)) << name;
  }
}

}  // namespace
}  // namespace fleetprof::agent::torch
