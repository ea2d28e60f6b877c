#include "client/outliers.h"

#include <algorithm>
#include <random>

#include "gtest/gtest.h"

namespace fleetprof::client {
namespace {

constexpr int64_t kMs = 1'000'000;

class OutliersTest : public ::testing::Test {
 protected:
  // A second of ten steps, each of compute and then of waiting in a collective.
  void Add(int64_t compute, int64_t waiting = 0, const std::string& command = "train.py") {
    reports_.push_back({.identity = {.command = command},
                        .stop_unix_ns = 1000 * kMs,
                        .steps = {.count = 10, .mean_ns = compute + waiting}});
    digests_.push_back({.self_ns = 10 * (compute + waiting),
                        .collective_ns = 10 * waiting,
                        .collective_calls = waiting > 0 ? 10U : 0U,
                        .names = {{.name = "mm", .calls = 10, .self_ns = 10 * compute}}});
  }

  // The indexes of those to fetch.
  std::vector<size_t> Judge(size_t max_outliers = 8) {
    std::vector<Candidate> candidates;
    candidates.reserve(reports_.size());
    for (size_t i = 0; i < reports_.size(); ++i) candidates.push_back({&reports_[i], &digests_[i]});
    verdicts_ = JudgePeers(candidates, max_outliers);
    std::vector<size_t> fetched;
    for (size_t i = 0; i < verdicts_.size(); ++i) {
      if (verdicts_[i].fetch) fetched.push_back(i);
    }
    return fetched;
  }

  std::vector<trace::CaptureReport> reports_;
  std::vector<trace::Digest> digests_;
  std::vector<Verdict> verdicts_;
};

using Indexes = std::vector<size_t>;

TEST_F(OutliersTest, TheRankThatWaitsLeastIsTheOneThatOthersWaitFor) {
  for (const int64_t compute : {61, 60, 95, 59}) Add(compute * kMs, (100 - compute) * kMs);
  EXPECT_EQ(Judge(), (Indexes{1, 2}));
  EXPECT_EQ(verdicts_[1].finding, "typical");
  EXPECT_TRUE(verdicts_[2].finding.starts_with("its peers wait for it")) << verdicts_[2].finding;
  EXPECT_TRUE(verdicts_[2].finding.ends_with("mm takes 95.0 ms a call, against 60.0 ms")) << verdicts_[2].finding;
}

TEST_F(OutliersTest, NoiseInALargeFleetIsNoFinding) {
  std::mt19937 random(1);
  std::normal_distribution<double> compute(50e6, 5e6);
  for (int i = 0; i < 2000; ++i) Add(static_cast<int64_t>(compute(random)));
  EXPECT_EQ(Judge().size(), 1);
}

TEST_F(OutliersTest, OnlyTheWorstAreFetchedButAllAreNamed) {
  for (const int64_t compute : {10, 10, 10, 10, 30, 90, 20}) Add(compute * kMs);
  EXPECT_EQ(Judge(1), (Indexes{0, 5}));
  EXPECT_EQ(std::ranges::count(verdicts_, true, &Verdict::is_outlier), 3);
}

TEST_F(OutliersTest, ASmallExcessInEveryNameAddsUp) {
  for (const int64_t time : {10, 10, 15}) {
    Add(20 * kMs);
    digests_.back().names.clear();
    for (char name = 'a'; name < 'u'; ++name) digests_.back().names.push_back({{name}, false, false, 1, time * kMs});
  }
  EXPECT_EQ(Judge(), (Indexes{0, 2}));
}

TEST_F(OutliersTest, OtherProgramsAreNoPeers) {
  Add(90 * kMs, 0, "router.py");
  for (const char* title : {"Worker_TP0", "Worker_TP1"}) Add(10 * kMs, 0, title);
  EXPECT_EQ(Judge(), Indexes{1});
}

TEST_F(OutliersTest, WorkThatNoPeerDoesStandsOutAndSoDoesHavingNoSteps) {
  for (int i = 0; i < 5; ++i) Add(50 * kMs);
  digests_[1].names.push_back({.name = "gc", .calls = 1, .self_ns = 200 * kMs});
  reports_[3].steps = {};
  EXPECT_EQ(Judge(), (Indexes{0, 1, 3}));
  EXPECT_TRUE(verdicts_[1].finding.starts_with("200 ms go to gc")) << verdicts_[1].finding;
  EXPECT_EQ(verdicts_[3].finding, "it finished no step");
}

}  // namespace
}  // namespace fleetprof::client
