#include "client/clock.h"

#include <cmath>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace fleetprof::client {
namespace {

constexpr int64_t kSecond = 1'000'000'000;
constexpr int64_t kNow = 1'800'000'000 * kSecond;

ClockReading At(int64_t since_now, int64_t offset, int64_t error) {
  return {kNow + since_now, since_now, offset, error};
}

TEST(Clock, ClocksThatMayAgreeAreNotPulledApart) {
  EXPECT_EQ(CommonOffset(std::vector{At(0, 30, 100), At(0, -60, 100), At(0, kSecond, 100)}), 0);
  EXPECT_EQ(CommonOffset(std::vector{At(0, 0, 100), At(0, 5000, 100), At(0, 5100, 100)}), 5050);
  EXPECT_EQ(CommonOffset({}), 0);
  const ClockFit fit = FitClock(At(0, 0, 100), At(2 * kSecond, 40, 50), kNow, kNow + 2 * kSecond);
  EXPECT_EQ(fit.correction, (trace::ClockCorrection{.offset_ns = 0, .drift_ppb = 0, .error_ns = 100}));
}

TEST(Clock, TheBoundHoldsForAnyOffsetDriftAndAsymmetry) {
  std::mt19937_64 random(1);
  const auto between = [&](int64_t least, int64_t most) { return std::uniform_int_distribution(least, most)(random); };
  for (int trial = 0; trial < 10'000; ++trial) {
    const int64_t offset = between(-1, 1) * between(0, 100 * kSecond);
    const double drift = static_cast<double>(between(-400, 400)) * 1e-6;
    const auto truth = [&](int64_t time) { return offset + std::llround(drift * static_cast<double>(time)); };
    const auto read = [&](int64_t time) {
      const int64_t error = between(20'000, 2'000'000);
      return At(time, truth(time) + between(-error, error), error);
    };
    const int64_t start = between(0, kSecond);
    const int64_t stop = start + between(0, 10 * kSecond);
    const std::optional<ClockReading> second =
        trial % 4 != 0 ? std::optional(read(stop + between(-stop / 8, kSecond))) : std::nullopt;
    const trace::ClockCorrection fit = FitClock(read(0).Preferring(0), second, kNow + start, kNow + stop).correction;
    for (const int64_t time : {start, (start + stop) / 2, stop}) {
      const int64_t applied = fit.offset_ns + std::llround(fit.drift_ppb * 1e-9 * static_cast<double>(time - start));
      ASSERT_LE(std::abs(applied - truth(time)), fit.error_ns + 2) << "in trial " << trial;
    }
  }
}

TEST(Clock, AClockThatIsSetIsNotTakenToDrift) {
  ClockReading after = At(2 * kSecond, -kSecond, 100);
  after.unix_ns += kSecond;
  const ClockFit fit = FitClock(At(0, 0, 100), after, kNow, kNow + 2 * kSecond);
  EXPECT_EQ(fit.step_ns, kSecond);
  EXPECT_EQ(fit.correction.drift_ppb, 0);
  EXPECT_EQ(fit.correction.error_ns, kSecond + 100);
}

}  // namespace
}  // namespace fleetprof::client
