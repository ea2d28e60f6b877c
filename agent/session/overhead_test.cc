#include "agent/session/overhead.h"

#include <algorithm>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fleetprof::agent {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int64_t kSecond = 1'000'000'000;
constexpr Detail kShapes{SourceId::kTorch, Detail::kShapes};
constexpr Detail kOperators{SourceId::kTorch, Detail::kOperators};
constexpr Detail kTorch{SourceId::kTorch, Detail::kRest};
constexpr Detail kPython{SourceId::kPython, Detail::kRest};
constexpr Detail kScopes{SourceId::kAnnotations, Detail::kRest};

class OverheadTest : public testing::Test {
 protected:
  // Each detail costs a percentage of one core while it is not shed. Returns the mean of their sum.
  double Run(int seconds, const std::vector<std::pair<Detail, double>>& percents, double limit = 0.02, int cores = 1) {
    double spent = 0;
    for (int second = 0; second < seconds; ++second) {
      OverheadBudget::Period period{kSecond, cores * kSecond};
      for (const auto& [detail, percent] : percents) {
        if (std::ranges::find(budget_.shed(), detail) != budget_.shed().end()) continue;
        period.costs.emplace_back(detail, percent / 100 * kSecond);
        spent += percent;
      }
      budget_.Spend(period, limit);
    }
    return spent / seconds;
  }

  OverheadBudget budget_;
};

TEST_F(OverheadTest, NothingIsShedWithinTheLimitOrForAShortBurst) {
  EXPECT_DOUBLE_EQ(Run(1000, {{kOperators, 1.5}}), 1.5);
  EXPECT_DOUBLE_EQ(Run(2, {{kOperators, 10}}), 10);
  EXPECT_THAT(budget_.shed(), IsEmpty());
  EXPECT_DOUBLE_EQ(budget_.share(), 0.1);
}

TEST_F(OverheadTest, TheLimitIsAShareOfAllTheCoresInUseAndAtLeastOfOne) {
  EXPECT_DOUBLE_EQ(Run(100, {{kOperators, 15}}, 0.02, 8), 15);
  EXPECT_DOUBLE_EQ(Run(100, {{kOperators, 1}}, 0.02, 0), 1);
}

TEST_F(OverheadTest, TheDearestGoesFirstAndNoMoreThanIsNeeded) {
  Run(1, {{kScopes, 1}, {kOperators, 5}, {kPython, 40}, {kTorch, 0.5}});
  EXPECT_THAT(budget_.shed(), ElementsAre(kPython, kOperators));
}

TEST_F(OverheadTest, ASourcesFinerPartsGoBeforeItsRest) {
  Run(1, {{kTorch, 30}, {kOperators, 2}, {kShapes, 1}, {kScopes, 1}});
  EXPECT_THAT(budget_.shed(), ElementsAre(kShapes, kOperators, kTorch));
}

TEST_F(OverheadTest, WhatIsAlwaysTooDearIsRecordedForAsLongAsTheLimitAllows) {
  for (const double percent : {3.0, 20.0, 90.0})
    EXPECT_NEAR(Run(20'000, {{kOperators, percent}, {kScopes, 1}}), 2, 0.03);
}

TEST_F(OverheadTest, ItComesBackWhenTheLoadFallsOrTheLimitGoes) {
  Run(1, {{kOperators, 30}});
  Run(13, {{kOperators, 1}});
  EXPECT_THAT(budget_.shed(), ElementsAre(kOperators));
  Run(2, {{kOperators, 1}});
  EXPECT_THAT(budget_.shed(), IsEmpty());
  Run(1, {{kOperators, 30}});
  EXPECT_DOUBLE_EQ(Run(10, {{kOperators, 30}}, 0), 27);
}

}  // namespace
}  // namespace fleetprof::agent
