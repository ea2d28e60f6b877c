// The statistics against published values, and the error rates of diff and stragglers on seeded simulations.
#include <algorithm>
#include <cmath>
#include <random>

#include "gtest/gtest.h"
#include "trace/analysis/diff.h"
#include "trace/analysis/statistics.h"
#include "trace/analysis/stragglers.h"
#include "trace/model/process_builder.h"

namespace fleetprof::trace {
namespace {

TEST(StatisticsTest, MatchesTheTableOfStudentsT) {
  EXPECT_NEAR(*Margin({0, 1, 1}, 0.05), 12.706, 1e-3);
  EXPECT_NEAR(*Margin({0, 4, 10}, 0.01), 2 * 3.169, 1e-3);
  EXPECT_NEAR(*ChanceOfNoise({3.646, 1, 30}), 0.001, 1e-5);
  EXPECT_NEAR(*ChanceOfNoise({-0.727, 1, 5}), 0.5, 1e-3);
  EXPECT_EQ(ChanceOfNoise(EstimateMean({5})), std::nullopt);
}

TEST(StatisticsTest, TrimmingIgnoresAnOutlier) {
  const Estimate estimate = EstimateMean({1, 2, 3, 4, 5, 6, 7, 8, 9, 1000}, 0.1);
  EXPECT_DOUBLE_EQ(estimate.mean, 5.5);
  EXPECT_DOUBLE_EQ(estimate.variance, 66.5 / (8 * 7));
}

struct Job {
  int ranks = 1;
  int steps = 60;
  std::vector<int> slow_ranks;
  int64_t delay = 0;  // In the "second" operator.
  int every = 1;      // Steps between delays.
  bool marks_steps = true;
  double noise = 0.15;
};

// Each step has two operators of about 1 ms, with noise that has a long tail, and then an all-reduce.
std::vector<Profile> Simulate(const Job& job, uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto noisy = [&] {
    return static_cast<int64_t>(1e6 * std::lognormal_distribution(0.0, random() % 20 == 0 ? 0.8 : job.noise)(random));
  };
  Symbols symbols;
  const auto label = [&](std::string_view name, Kind kind) {
    return symbols.Intern(Label{.name = symbols.Intern(name), .kind = kind});
  };
  std::vector<ProcessBuilder> builders;
  for (int rank = 0; rank < job.ranks; ++rank) {
    Process& process = builders.emplace_back(&symbols).process();
    process.identity.rank = rank;
    process.epoch_unix_ns = static_cast<int64_t>(random() % 5'000'000'000);  // Clocks disagree.
    builders.back().AddTrack({});
  }
  int64_t now = 0;
  for (int step = 0; step < job.steps; ++step) {
    std::vector<std::pair<int64_t, int64_t>> times;
    int64_t length = 0;
    for (int rank = 0; rank < job.ranks; ++rank) {
      const bool slowed = std::ranges::count(job.slow_ranks, rank) > 0 && step % job.every == 0;
      const int64_t first = noisy();
      times.emplace_back(first, noisy() + (slowed ? job.delay : 0));
      length = std::max(length, first + times.back().second + 100'000);
    }
    for (int rank = 0; rank < job.ranks; ++rank) {
      if (step < rank % 5) continue;  // Captures begin at different steps.
      const auto [first, second] = times[rank];
      if (job.marks_steps) builders[rank].Add(0, {now, length, label("step", Kind::kStep)});
      builders[rank].Add(0, {now, first, label("first", Kind::kOperator)});
      builders[rank].Add(0, {now + first, second, label("second", Kind::kOperator)});
      builders[rank].Add(0, {now + first + second, length - first - second, label("all_reduce", Kind::kCollective)});
    }
    now += length;
  }
  std::vector<Profile> profiles;
  profiles.reserve(builders.size());
  for (ProcessBuilder& builder : builders) profiles.push_back(MakeProfile(symbols, *std::move(builder).Finish()));
  return profiles;
}

// In how many of 200 pairs of traces the verdicts are not all noise, and in how many "second" leads and is slower.
std::pair<int, int> CountChanges(const Job& before, const Job& after) {
  std::pair<int, int> counts;
  for (int seed = 0; seed < 200; ++seed) {
    const Diff diff = *Compare(Simulate(before, seed), Simulate(after, seed + 1000));
    const Change& top = diff.changes.front();
    counts.first += diff.whole.verdict != Verdict::kNoise || top.verdict != Verdict::kNoise;
    counts.second += diff.SlowerBy(0.03) && top.name == "second" && top.verdict == Verdict::kSlower;
  }
  return counts;
}

// The headline and the table each allow 1%, which makes 4 in 200 on average.
TEST(DiffTest, LikeTracesSeldomDiffer) {
  EXPECT_LE(CountChanges({}, {.steps = 500}).first, 7);
  EXPECT_LE(CountChanges({.ranks = 4}, {.ranks = 4}).first, 7);
  EXPECT_LE(CountChanges({.marks_steps = false}, {.marks_steps = false}).first, 7);
}

TEST(DiffTest, FindsASteadyChangeAndARareStall) {
  EXPECT_GE(CountChanges({}, {.slow_ranks = {0}, .delay = 300'000}).second, 190);
  EXPECT_GE(CountChanges({.steps = 600}, {.steps = 600, .slow_ranks = {0}, .delay = 10'000'000, .every = 20}).second,
            190);
}

// In how many of 100 runs exactly the slow ranks are named, each for its operator.
int CountRight(const Job& job) {
  int right = 0;
  for (int seed = 0; seed < 100; ++seed) {
    std::vector<int> named;
    for (const Stragglers found = *FindStragglers(Simulate(job, seed)); const RankVerdict& rank : found.ranks) {
      if (rank.is_straggler)
        named.push_back(!rank.causes.empty() && rank.causes[0].name == "second" ? static_cast<int>(*rank.identity.rank)
                                                                                : -1);
    }
    std::ranges::sort(named);
    right += named == job.slow_ranks;
  }
  return right;
}

TEST(StragglersTest, AHealthyRunNamesNobody) {
  for (const int ranks : {2, 4, 32}) EXPECT_GE(CountRight({.ranks = ranks}), 99) << ranks;
}

TEST(StragglersTest, ALagWithinTheRanksUsualScatterIsUncertain) {
  const Stragglers found = *FindStragglers(
      Simulate({.ranks = 4, .steps = 3000, .slow_ranks = {1}, .delay = 500'000, .noise = 0.6}, 0), 0.05);
  EXPECT_EQ(found.ranks[0].identity.rank, 1);
  EXPECT_TRUE(found.ranks[0].is_suspect);
  EXPECT_FALSE(found.ranks[0].is_straggler);
}

TEST(StragglersTest, NamesTheSlowRanks) {
  EXPECT_GE(CountRight({.ranks = 2, .slow_ranks = {0}, .delay = 800'000}), 98);
  EXPECT_GE(CountRight({.ranks = 16, .slow_ranks = {3, 11}, .delay = 800'000}), 98);
  EXPECT_GE(CountRight({.ranks = 4, .slow_ranks = {2}, .delay = 800'000, .marks_steps = false}), 98);
  EXPECT_GE(CountRight({.ranks = 4, .steps = 300, .slow_ranks = {1}, .delay = 8'000'000, .every = 10}), 98);
}

}  // namespace
}  // namespace fleetprof::trace
