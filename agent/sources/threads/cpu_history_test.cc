#include "agent/sources/threads/cpu_history.h"

#include <cstdlib>

#include "gtest/gtest.h"

namespace fleetprof::agent::threads {
namespace {

// Thread 1 always runs, and the others stop at the time 100.
CpuReading ReadingAt(int64_t time, pid_t threads) {
  CpuReading reading{.unix_ns = time, .monotonic_ns = time};
  for (pid_t id = 1; id <= threads; ++id)
    reading.threads.push_back({id, id == 1 ? time : std::min<int64_t>(time, 100)});
  return reading;
}

TEST(CpuHistoryTest, KnowsSinceWhenAThreadHasNotRunThoughThatReadingIsGone) {
  CpuHistory history;
  for (int64_t time = 0; time <= 10'000; ++time) history.Add(ReadingAt(time, 2));
  EXPECT_EQ(history.readings().back().Find(1)->still_since_ns, 10'000);
  EXPECT_EQ(history.readings().back().Find(2)->still_since_ns, 100);
  EXPECT_EQ(history.readings().back().Find(3), nullptr);
}

TEST(CpuHistoryTest, HasAReadingNearTheStartOfAWindowOfAnyLength) {
  constexpr int64_t kNow = 20'000;
  CpuHistory history;
  for (int64_t time = 0; time <= kNow; ++time) history.Add(ReadingAt(time, 2));
  EXPECT_EQ(history.readings().size(), CpuHistory::kMostReadings);
  EXPECT_EQ(history.Nearest(0, kNow).unix_ns, 0);
  for (int64_t length = 1; length < kNow; length *= 2)
    EXPECT_LE(std::abs(history.Nearest(kNow - length, kNow).unix_ns - (kNow - length)), length / 4) << length;
}

TEST(CpuHistoryTest, KeepsFewerReadingsOfManyThreads) {
  CpuHistory history;
  for (int64_t time = 0; time < 20; ++time) history.Add(ReadingAt(time, 3000));
  EXPECT_EQ(history.readings().size(), CpuHistory::kMostEntries / 3000);
}

}  // namespace
}  // namespace fleetprof::agent::threads
