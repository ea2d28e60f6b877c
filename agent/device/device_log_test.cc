#include "agent/device/device_log.h"

#include <atomic>
#include <set>
#include <thread>

#include "agent/device/activity.h"
#include "gtest/gtest.h"

namespace fleetprof::agent {
namespace {

constexpr SourceId kSource = SourceId::kOpenCl;
constexpr uint64_t kSecond = 1'000'000'000;

std::atomic<int64_t> now_ns = 0;

TEST(RecordCacheTest, AnEntryWithAHugeNameOrAnUnknownKindIsDamage) {
  std::string entry(96, 0);
  const auto walk = [&] { return RecordCache::Walk(entry, [](const DeviceRecord&, std::string_view, uint64_t) {}); };
  EXPECT_TRUE(walk());
  entry[offsetof(Work, kind)] = 7;
  EXPECT_FALSE(walk());
  entry = std::string(92, 0) + "\xFF\xFF\xFF\xFF";
  EXPECT_FALSE(walk());
}

class DeviceLogTest : public testing::Test {
 protected:
  void Open(uint64_t bytes) {
    now_ns = kSecond;
    log_.Open();
    log_.ReadClock([] { return now_ns.load(); });
    window_ = *recorder_.Open(Bit(kSource), bytes);
  }

  Activity Close() {
    now_ns = 3 * kSecond;
    log_.ReadClock([] { return now_ns.load(); });
    log_.Flush(0);
    recording_.emplace(std::move(window_), "");
    Activity activity = DecodeActivity(*recording_, kSource, *log_.Decoder(), [] {});
    log_.Close();
    return activity;
  }

  void AppendFromThreads(uint32_t threads, uint64_t each) {
    std::vector<std::jthread> writers;
    writers.reserve(threads);
    for (uint32_t queue = 0; queue < threads; ++queue) {
      writers.emplace_back([=, this] {
        for (uint64_t i = 0; i < each; ++i) {
          const std::string name = "kernel " + std::to_string(i % 300);
          log_.records().Append({{.queue = queue}, kSecond + 10 * i, kSecond + 10 * i + 5}, WorkName(name));
        }
      });
    }
  }

  Recorder recorder_{Clock([] { return now_ns.load(); })};
  DeviceLog log_{recorder_, kSource, 1e-4};
  std::unique_ptr<Window> window_;
  std::optional<Recording> recording_;
};

TEST_F(DeviceLogTest, KeepsEveryRecordAndNameOfManyThreads) {
  Open(64 << 20);
  AppendFromThreads(12, 3000);
  const Activity activity = Close();
  EXPECT_EQ(activity.counts.delivered, 36'000);
  EXPECT_EQ(activity.counts.dropped, 0);
  ASSERT_EQ(activity.tracks.size(), 12);
  for (const Activity::Entry& entry : activity.tracks[5].entries)
    ASSERT_EQ(activity.names[activity.shapes[entry.shape].name], "kernel " + std::to_string(entry.start / 10 % 300));
}

TEST_F(DeviceLogTest, CountsWhatTheBudgetCannotHold) {
  Open(1 << 20);
  AppendFromThreads(3, 10'000);
  const Activity activity = Close();
  EXPECT_GT(activity.counts.dropped, 20'000U);
  EXPECT_EQ(activity.counts.seen(), 30'000);
}

TEST_F(DeviceLogTest, IgnoresWhatComesWhileItIsClosed) {
  const std::unique_ptr<Window> other = *recorder_.Open(Bit(kSource), 1 << 20);
  AppendFromThreads(1, 10);
  log_.Note("Late.", true);
  Open(1 << 20);
  const Activity activity = Close();
  EXPECT_EQ(activity.counts.seen(), 0);
}

TEST_F(DeviceLogTest, PutsEachTiedDeviceOnTheHostsClock) {
  Open(1 << 20);
  for (const uint16_t device : {0, 1}) {
    const uint64_t ahead = (device + 7) * kSecond;
    log_.Tie(device, kSecond + ahead, kSecond);
    log_.records().Append({{.device = device}, kSecond + ahead + 500, kSecond + ahead + 700}, WorkName("k"));
  }
  const Activity activity = Close();
  ASSERT_EQ(activity.tracks.size(), 2);
  for (const Activity::Track& track : activity.tracks) EXPECT_EQ(track.entries[0].start, 500);
}

TEST(RecordCacheTest, ADamagedBufferIsNotReadPastItsEnd) {
  std::array<char, 96> buffer{};
  buffer[92] = 8;
  EXPECT_FALSE(RecordCache::Walk(buffer, [](auto...) { FAIL(); }));
}

TEST(OffsetTrackTest, FollowsDriftThroughLooseReadings) {
  const auto on_host = [](uint64_t device_ns) { return 500 * kSecond + device_ns + device_ns / 20'000; };
  OffsetTrack track;
  // For an hour, so that the readings are thinned. Most are taken long before the device's clock was read.
  for (uint64_t i = 1; i < 360'000; ++i) {
    const uint64_t device_ns = i * kSecond / 100;
    track.Add(device_ns, on_host(device_ns) - (i % 7 == 0 ? 1000 : 3'000'000));
  }
  const OffsetTrack settled = track.Settled(1e-4);
  for (uint64_t device_ns = 10 * kSecond; device_ns < 3590 * kSecond; device_ns += 77 * kSecond)
    EXPECT_NEAR(static_cast<double>(settled.At(device_ns)), static_cast<double>(on_host(device_ns)), 1100);
}

TEST(OffsetTrackTest, ALoneLooseReadingIsTightenedByItsNeighbours) {
  OffsetTrack track;
  track.Add(kSecond, 2 * kSecond - 200'000'000);
  track.Add(kSecond + 100'000'000, 2 * kSecond + 100'000'000);
  EXPECT_EQ(track.Settled(1e-4).At(kSecond), 2 * kSecond - 10'000);
}

}  // namespace
}  // namespace fleetprof::agent
