// Who is blamed for a delay, in simulated jobs whose cause is known.
#include "trace/analysis/delays.h"

#include <algorithm>
#include <map>
#include <random>

#include "gtest/gtest.h"
#include "trace/model/process_builder.h"

namespace fleetprof::trace {
namespace {

constexpr int64_t kMs = 1'000'000;
constexpr int64_t kEpoch = 1'700'000'000'000 * kMs;
constexpr int kSteps = 40, kSlowStep = 30;

struct Job {
  int ranks = 4;
  std::map<int, std::string> delays;  // By rank: "mm", "many" or "gap". Each takes 200 ms.
  int64_t network = 0;
  std::vector<int> triggered = {0};
  bool marks_steps = true;
  bool traces_collectives = true;  // Else the ranks wait in an operator, as for a device that is not traced.
  bool coupled = true;
};

// Each step has a small and a large "mm", twenty of "add", and an all-reduce on a track of its own.
std::vector<Stalls> Simulate(const Job& job, uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  const auto noisy = [&](int64_t time) {
    return static_cast<int64_t>(static_cast<double>(time) * std::lognormal_distribution(0.0, 0.2)(random));
  };
  Symbols symbols;
  const auto label = [&](std::string_view name, Kind kind) {
    return symbols.Intern(Label{.name = symbols.Intern(name), .kind = kind});
  };
  std::vector<ProcessBuilder> builders;
  for (int rank = 0; rank < job.ranks; ++rank) {
    Process& process = builders.emplace_back(&symbols).process();
    process.identity.rank = rank;
    process.epoch_unix_ns = kEpoch;
    process.clock_offset_ns = (rank + 1) * 3000 * kMs;
    process.report = {.stop_reason = "ring"};
    builders.back().AddTrack({.id = 1});
    builders.back().AddTrack({.kind = rank % 2 == 0 ? TrackKind::kAsync : TrackKind::kThread, .id = 2});
  }
  int64_t start = 0;
  for (int step = 0; step < kSteps; ++step) {
    std::vector<int64_t> begun, arrived;
    int64_t end = 0;
    for (int rank = 0; rank < job.ranks; ++rank) {
      const auto delay = [&](std::string_view place) {
        return step == kSlowStep && job.delays.contains(rank) && job.delays.at(rank) == place ? 200 * kMs : 0;
      };
      int64_t now = begun.emplace_back(start + delay("gap"));
      const auto run = [&](std::string_view name, int64_t time) {
        builders[rank].Add(0, {now += 1000, time, label(name, Kind::kOperator)});
        now += time;
      };
      run("mm", noisy(kMs) + delay("mm"));
      run("mm", noisy(20 * kMs));
      for (int call = 0; call < 20; ++call) run("add", noisy(kMs / 10) + delay("many") / 20);
      arrived.push_back(now);
      end = std::max(end, now + kMs + (step == kSlowStep ? job.network : 0));
    }
    for (int rank = 0; rank < job.ranks; ++rank) {
      ProcessBuilder& builder = builders[rank];
      const int64_t own_end = job.coupled ? end : arrived[rank] + 1, waited = own_end - arrived[rank];
      if (job.coupled) {
        builder.Add(1, {arrived[rank], job.traces_collectives ? waited : 1000, label("all_reduce", Kind::kCollective)});
      }
      if (!job.traces_collectives) builder.Add(0, {arrived[rank], waited, label("copy_", Kind::kOperator)});
      builder.Add(0, {begun[rank], own_end - begun[rank], label("step", job.marks_steps ? Kind::kStep : Kind::kScope)});
      if (step != kSlowStep || std::ranges::count(job.triggered, rank) == 0) continue;
      const int64_t own_epoch = kEpoch - builder.process().clock_offset_ns;
      builder.process().report->triggers.push_back({.id = std::to_string(rank),
                                                    .name = "step",
                                                    .thread_id = 1,
                                                    .start_unix_ns = own_epoch + begun[rank],
                                                    .end_unix_ns = own_epoch + own_end,
                                                    .median_ns = 28 * kMs});
    }
    start = end + 1000;
  }
  std::vector<Stalls> all;
  all.reserve(builders.size());
  for (ProcessBuilder& builder : builders) all.push_back(FindStalls(symbols, *std::move(builder).Finish()));
  return all;
}

Delay OnlyDelay(const Job& job, uint64_t seed = 1) {
  const std::vector<Delay> delays = ExplainDelays(Simulate(job, seed));
  EXPECT_EQ(delays.size(), 1);
  return delays.at(0);
}

TEST(DelaysTest, BlamesTheRankThatStalledThoughOnlyItsPeersTriggered) {
  for (int seed = 0; seed < 40; ++seed) {
    const int rank = seed % 4;
    const Delay delay = OnlyDelay(
        {.delays = {{rank, "mm"}}, .triggered = {(rank + 1) % 4, (rank + 2) % 4}, .marks_steps = seed < 20}, seed);
    ASSERT_EQ(delay.culprit, rank) << delay.text;
    EXPECT_EQ(delay.cause->name, "mm");
    EXPECT_NEAR(*delay.cause->usual, 21 * kMs, 3 * kMs);
    EXPECT_NEAR(delay.duration, 201 * kMs, 2 * kMs);
    EXPECT_EQ(delay.triggers, 2);
    EXPECT_NE(delay.evidence.find("3 peers waited for it in all_reduce"), std::string::npos) << delay.evidence;
  }
}

TEST(DelaysTest, AddsUpManyCallsOfOneName) {
  const Delay delay = OnlyDelay({.delays = {{2, "many"}}});
  ASSERT_EQ(delay.culprit, 2);
  EXPECT_EQ(delay.cause->name, "add");
  EXPECT_NEAR(delay.cause->excess, 200 * kMs, 2 * kMs);
}

TEST(DelaysTest, FindsTimeLostBetweenSteps) {
  const Delay delay = OnlyDelay({.delays = {{3, "gap"}}});
  EXPECT_EQ(delay.text, "rank 3 caused the delay: it lost 200 ms outside any traced range.");
}

TEST(DelaysTest, TakesWhatAllTheOthersAreInForWaiting) {
  const Delay delay = OnlyDelay({.delays = {{1, "mm"}}, .traces_collectives = false});
  ASSERT_EQ(delay.culprit, 1) << delay.text;
  EXPECT_EQ(delay.cause->name, "mm");
}

TEST(DelaysTest, BlamesNobodyForTheNetwork) {
  const Delay delay = OnlyDelay({.network = 200 * kMs, .triggered = {0, 1, 2, 3}});
  EXPECT_EQ(delay.culprit, std::nullopt);
  EXPECT_EQ(delay.text, "No rank stands out: the time went to waiting in all_reduce.");
}

TEST(DelaysTest, BlamesNobodyWhenSeveralStalledAlike) {
  const Delay delay = OnlyDelay({.delays = {{1, "mm"}, {2, "many"}}});
  EXPECT_EQ(delay.culprit, std::nullopt);
  EXPECT_EQ(delay.text, "No rank stands out: 2 of 4 lost time of their own.");
}

TEST(DelaysTest, BlamesNobodyWhoExplainsOnlyAThird) {
  const Delay delay = OnlyDelay({.delays = {{1, "mm"}}, .network = 400 * kMs});
  EXPECT_EQ(delay.culprit, std::nullopt);
  EXPECT_TRUE(delay.evidence.starts_with("rank 1 lost the most")) << delay.evidence;
}

TEST(DelaysTest, DoesNotBlameAReplicaForAnothersRequest) {
  const Delay delay = OnlyDelay({.delays = {{0, "many"}, {1, "mm"}}, .coupled = false});
  ASSERT_EQ(delay.culprit, 0);
  EXPECT_EQ(delay.cause->name, "add");
}

TEST(DelaysTest, SaysNothingWithoutATrigger) {
  EXPECT_TRUE(ExplainDelays(Simulate({.delays = {{1, "mm"}}, .triggered = {}})).empty());
}

}  // namespace
}  // namespace fleetprof::trace
