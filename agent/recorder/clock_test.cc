#include "agent/recorder/clock.h"

#include <cstdlib>

#include "gtest/gtest.h"

namespace fleetprof::agent {
namespace {

TEST(TickScaleTest, TakesItsRateFromTheMonotonicClock) {
  const Anchor first{.ticks = 1000, .monotonic_ns = 50, .unix_ns = 9000};
  const Anchor wall_clock_set_back{.ticks = 5000, .monotonic_ns = 1050, .unix_ns = 17};
  const TickScale scale(first, wall_clock_set_back);
  EXPECT_EQ(scale.Nanoseconds(3000), 500);
  EXPECT_EQ(scale.Nanoseconds(999), 0);
  EXPECT_EQ(scale.Length(40), 10);
}

TEST(TickScaleTest, IsRightToAMicrosecondAfterAMonth) {
  constexpr int64_t kMonth = int64_t{30} * 86'400 * 1'000'000'000;
  const TickScale scale({}, {.ticks = 3 * kMonth, .monotonic_ns = kMonth});
  EXPECT_LT(std::abs(scale.Nanoseconds(3 * kMonth) - kMonth), 1000);
}

TEST(TickScaleTest, AWindowOfNoLengthHasNoTime) {
  const Anchor anchor{.ticks = 7, .monotonic_ns = 7};
  EXPECT_EQ(TickScale(anchor, anchor).Nanoseconds(8), 0);
}

TEST(ClockTest, TheFallbackCountsMonotonicNanoseconds) {
  const Clock clock(MonotonicNanos);
  const Anchor first = clock.Read();
  const int64_t before = MonotonicNanos();
  const uint64_t ticks = clock.Ticks();
  const int64_t after = MonotonicNanos();
  while (MonotonicNanos() == first.monotonic_ns) {
  }
  const int64_t converted = first.monotonic_ns + TickScale(first, clock.Read()).Nanoseconds(ticks);
  EXPECT_LE(before, converted);
  EXPECT_LE(converted, after);
}

TEST(ClockTest, AnAnchorLiesBetweenTheReadingsAroundIt) {
  const Clock clock = Clock::Best();
  const int64_t monotonic = MonotonicNanos();
  const int64_t wall = UnixNanos();
  const uint64_t ticks = clock.Ticks();
  const Anchor anchor = clock.Read();
  EXPECT_TRUE(ticks <= anchor.ticks && anchor.ticks <= clock.Ticks());
  EXPECT_TRUE(monotonic <= anchor.monotonic_ns && anchor.monotonic_ns <= MonotonicNanos());
  EXPECT_TRUE(wall <= anchor.unix_ns && anchor.unix_ns <= UnixNanos());
}

}  // namespace
}  // namespace fleetprof::agent
