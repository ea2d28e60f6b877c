#include "agent/device/activity.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <numeric>
#include <random>
#include <thread>

#include "agent/device/nearly_sorted.h"
#include "agent/device/work_text.h"
#include "gtest/gtest.h"

namespace fleetprof::agent {
namespace {

constexpr SourceId kDevice = SourceId::kCupti;
constexpr int64_t kOpened = 1'000'000;
constexpr int64_t kVendorOffset = 5'000'000'000'000;

std::atomic<int64_t> now_ns = 0;

// A vendor whose buffers hold DeviceRecords as they are, and whose clock runs twice as fast as ours.
struct PlainDecoder : DeviceDecoder {
  static uint64_t Time(int64_t since_open) { return kVendorOffset + 2 * since_open; }

  PlainDecoder() {
    ClockTrack& track = clocks.emplace_back();
    for (const int64_t ns : {0L, 2'000'000'000L}) track.Add({Time(ns), static_cast<uint64_t>(kOpened + ns)}, ns);
  }

  std::string Name(WorkKind /*kind*/, uint64_t key) override { return std::to_string(key); }

  bool Decode(std::span<char> buffer, absl::FunctionRef<void(const DeviceRecord&)> take) override {
    for (; !buffer.empty(); buffer = buffer.subspan(sizeof(DeviceRecord)))
      take(chunk::Load<DeviceRecord>(buffer.data()));
    return true;
  }
};

uint64_t Count(std::span<char> bytes, bool /*is_discarded*/) { return bytes.size() / sizeof(DeviceRecord); }

DeviceRecord Kernel(uint64_t name, int64_t start, int64_t end, uint32_t correlation = 0) {
  return {{.name_key = name}, PlainDecoder::Time(start), PlainDecoder::Time(end), correlation};
}

DeviceRecord Call(int64_t start, int64_t end, uint32_t correlation) {
  DeviceRecord call = Kernel(0, start, end, correlation);
  call.work.kind = WorkKind::kCall;
  call.work.queue = static_cast<uint32_t>(syscall(SYS_gettid));
  return call;
}

class ActivityTest : public testing::Test {
 protected:
  std::unique_ptr<Window> Open(uint64_t bytes = 8 << 20) {
    now_ns = kOpened;
    return *recorder_.Open(Bit(kDevice) | Bit(SourceId::kTorch), bytes);
  }

  bool Return(std::span<char> buffer, const std::vector<DeviceRecord>& records) {
    const size_t size = records.size() * sizeof(DeviceRecord);
    if (size > 0) std::memcpy(buffer.data(), records.data(), size);
    return recorder_.TakeBack(buffer.data(), size, Count);
  }
  void Deliver(const std::vector<DeviceRecord>& records) { ASSERT_TRUE(Return(recorder_.Lend(kDevice), records)); }

  Range BeginAt(int64_t ns, std::string_view name, Role role) {
    now_ns = kOpened + ns;
    return recorder_.Begin({SourceId::kTorch, EventKind::kScope, role}, name);
  }
  void EndAt(int64_t ns, Range range) {
    now_ns = kOpened + ns;
    recorder_.End(range);
  }

  // Stops a millisecond after the opening.
  Activity Decode(std::unique_ptr<Window> window) {
    now_ns = kOpened + 1'000'000;
    PlainDecoder decoder;
    return DecodeActivity(recordings_.emplace_back(std::move(window), ""), kDevice, decoder, [] {});
  }

  // "NAME START-END OP/SCOPE" for each entry of the tracks of one kind.
  static std::vector<std::string> Spell(const Activity& activity, WorkKind kind) {
    std::vector<std::string> spelt;
    for (const Activity::Track& track : activity.tracks) {
      if (track.kind != kind) continue;
      for (const Activity::Entry& entry : track.entries) {
        const auto& [op, scope] = activity.callers[entry.caller];
        spelt.push_back(activity.names[activity.shapes[entry.shape].name] + " " + std::to_string(entry.start) + "-" +
                        std::to_string(entry.end()) + " " + std::string(op) + "/" + std::string(scope));
      }
    }
    return spelt;
  }

  using Texts = std::vector<std::string>;

  Recorder recorder_{Clock([] { return now_ns.load(); })};
  std::deque<Recording> recordings_;
};

TEST_F(ActivityTest, LinksWorkToTheRangesAroundItsLaunchAndTrimsTheLaunchToFit) {
  std::unique_ptr<Window> window = Open();
  const Range scope = BeginAt(10'000, "layer", Role::kPlain);
  EndAt(30'000, BeginAt(20'000, "aten::mm", Role::kOperator));
  EndAt(50'000, scope);
  Deliver(
      {Kernel(2, 70'000, 80'000, 2), Kernel(3, 90'000, 91'000, 3), Call(29'700, 45'000, 2), Call(60'000, 61'000, 3)});
  Deliver({Call(19'800, 25'000, 1), Kernel(1, 60'000, 70'000, 1)});
  const Activity activity = Decode(std::move(window));
  EXPECT_EQ(Spell(activity, WorkKind::kKernel),
            (Texts{"1 60000-70000 aten::mm/layer", "2 70000-80000 /layer", "3 90000-91000 /"}));
  EXPECT_EQ(Spell(activity, WorkKind::kCall),
            (Texts{"0 20000-25000 aten::mm/layer", "0 30000-45000 /layer", "0 60000-61000 /"}));
}

TEST_F(ActivityTest, WorkAfterTheStopCountsOnlyIfItsLaunchCameBefore) {
  std::unique_ptr<Window> window = Open();
  DeviceRecord untimed = Kernel(9, 0, 0, 1);
  untimed.start = untimed.end = 0;
  DeviceRecord untimed_and_late = untimed;
  untimed_and_late.correlation = 2;
  Deliver({Call(100, 200, 1), Call(1'500'000, 1'500'100, 2), Kernel(1, 2'000'000, 2'000'010, 1),
           Kernel(2, 2'000'010, 2'000'020, 2), Kernel(3, 2'000'020, 2'000'030), Kernel(4, -50, 50), Kernel(5, -90, -60),
           untimed, untimed_and_late});
  const Activity activity = Decode(std::move(window));
  EXPECT_EQ(Spell(activity, WorkKind::kKernel), (Texts{"4 0-50 /", "1 2000000-2000010 /"}));
  EXPECT_EQ(activity.counts, (trace::EventCounts{.delivered = 3, .rejected = 1}));
}

TEST_F(ActivityTest, AWindowGetsABufferThatWasLentBeforeItOpened) {
  std::unique_ptr<Window> first = Open();
  const std::span<char> buffer = recorder_.Lend(kDevice);
  std::unique_ptr<Window> second = Open();
  std::unique_ptr<Window> tiny = Open(chunk::kBytes);
  ASSERT_TRUE(Return(buffer, {Kernel(1, 5, 6)}));
  EXPECT_EQ(Decode(std::move(tiny)).counts, (trace::EventCounts{.dropped = 1}));
  first.reset();
  EXPECT_EQ(Decode(std::move(second)).counts, (trace::EventCounts{.delivered = 1}));
}

TEST_F(ActivityTest, ABufferThatIsOutIsReportedAndSurvivesItsWindow) {
  std::unique_ptr<Window> window = Open();
  const std::span<char> buffer = recorder_.Lend(kDevice);
  buffer.back() = 'x';
  EXPECT_EQ(Decode(std::move(window)).counts.dropped, std::nullopt);
  recordings_.clear();
  EXPECT_EQ(buffer.back(), 'x');
  EXPECT_TRUE(Return(buffer, {Kernel(1, 5, 6)}));
  EXPECT_FALSE(Return(buffer, {}));
  std::array<char, 8> strangers{};
  EXPECT_FALSE(Return(strangers, {}));
}

TEST_F(ActivityTest, ThreadsThatOverfillTheBudgetAreCountedExactly) {
  std::unique_ptr<Window> window = Open(2 << 20);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 200; ++i) Deliver(std::vector(i % 2 == 0 ? 0 : 50, Kernel(i, i, i + 1)));
    });
  }
  threads.clear();
  const Activity activity = Decode(std::move(window));
  EXPECT_EQ(activity.counts.seen(), 4 * 100 * 50);
  EXPECT_GT(activity.counts.delivered, 25 * 50);
  EXPECT_LE(recordings_.back().used_bytes(), 2 << 20);
}

TEST(ClockTrack, FollowsAChangeOfRateInBoundedMemory) {
  constexpr int64_t kSecond = 1'000'000'000;
  constexpr int64_t kEnd = 10'000 * kSecond;
  const auto vendor = [](int64_t ns) {
    return static_cast<uint64_t>(kVendorOffset + ns + std::max<int64_t>(ns - kEnd + 9 * kSecond, 0) / 1000);
  };
  ClockTrack track;
  for (int64_t ns = 0; ns <= kEnd; ns += kSecond / 4) track.Add({vendor(ns), static_cast<uint64_t>(ns)}, ns);
  EXPECT_LE(track.readings().size(), 4096);
  ClockMap map(track, 0, TickScale({}, {kEnd, kEnd}));
  for (const int64_t ns : {kEnd - 3 * kSecond + 777'000, 12'345L, kEnd / 2, kEnd + kSecond}) {
    EXPECT_NEAR(static_cast<double>(*map.At(vendor(ns)) - ns), 0, 1);
  }
  EXPECT_EQ(map.At(5), std::nullopt);
  EXPECT_EQ(map.At(~uint64_t{0}), std::nullopt);
}

TEST(SortNearlySorted, SortsAnyOrder) {
  std::vector<int> sorted(5000);
  std::iota(sorted.begin(), sorted.end(), 0);
  for (const int shuffled : {0, 20, 5000}) {
    std::vector<int> values = sorted;
    std::shuffle(values.begin(), values.begin() + shuffled, std::mt19937(1));
    SortNearlySorted(values.data(), values.data() + values.size(), std::less());
    EXPECT_EQ(values, sorted);
  }
}

TEST(Occupancy, IsBoundByThreadsRegistersOrSharedMemory) {
  const DeviceInfo a100{.warp_threads = 32,
                        .max_threads = 2048,
                        .max_blocks = 32,
                        .registers = 65536,
                        .shared_bytes = 167'936,
                        .reserved_shared_bytes = 1024};
  EXPECT_EQ(OccupancyPercent({.block = {256, 1, 1}, .registers = 32}, a100), 100);
  EXPECT_EQ(OccupancyPercent({.block = {32, 1, 1}, .registers = 32}, a100), 50);
  EXPECT_EQ(OccupancyPercent({.block = {128, 1, 1}, .registers = 122}, a100), 25);
  EXPECT_EQ(OccupancyPercent({.block = {128, 1, 1}, .registers = 32, .dynamic_shared_bytes = 80'000}, a100), 12.5);
  EXPECT_EQ(OccupancyPercent({.block = {128, 1, 1}}, {}), 0);
}

}  // namespace
}  // namespace fleetprof::agent
