#include "agent/ring/ring.h"

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "agent/recorder/recording.h"
#include "agent/ring/recovery.h"
#include "gtest/gtest.h"

namespace fleetprof::agent {
namespace {

constexpr SourceSet kSources = Bit(SourceId::kAnnotations) | Bit(SourceId::kCupti);
constexpr uint64_t kRingBytes = 1 << 20;
constexpr int64_t kForever = INT64_MAX / 2;

class RingTest : public testing::Test {
 protected:
  void SetUp() override { Open(); }

  void Open(int fd = -1) {
    ring_.reset();
    ring_ = *Ring::Open(recorder_, kSources, kRingBytes, [](SourceId, std::span<char> bytes) { return bytes.size(); });
    ASSERT_TRUE(ring_->Settle(kRingBytes, fd, chunk::kBytes).ok());
  }

  void Write(std::string_view name, int count) {
    for (int i = 0; i < count; ++i) {
      recorder_.End(recorder_.Begin({}, name));
      if (i % 1000 == 999) ring_->Tend();
    }
  }

  Recording Take(int64_t from = 0, uint64_t bytes = 2 * kRingBytes) {
    Ring::Past past = *ring_->Take(from, kForever, bytes);
    complete_since_ = past.complete_since_unix_ns;
    return {std::move(past.snapshot), ""};
  }

  static std::map<std::string, int> Tally(const Recording& recording) {
    std::map<std::string, int> counts;
    for (const Segment& segment : recording.segments())
      recording.ForEachEvent(segment, [&](const RecordedEvent& event) {
        ++counts[std::string(event.name()) + (event.unfinished ? " (cut)" : "")];
      });
    return counts;
  }

  Recorder recorder_{Clock::Best()};
  std::unique_ptr<Ring> ring_;
  int64_t complete_since_ = 0;
};

TEST_F(RingTest, KeepsTheNewestAndCountsEveryOther) {
  Write("old", 200'000);
  const int64_t middle = UnixNanos();
  Write("new", 30'000);
  const Recording all = Take();
  const trace::EventCounts& counts = all.counts(SourceId::kAnnotations);
  EXPECT_EQ(Tally(all)["new"], 30'000);
  EXPECT_EQ(counts.seen(), 230'000);
  EXPECT_GT(counts.overwritten, 160'000);
  EXPECT_EQ(counts.dropped, 0);
  EXPECT_LT(complete_since_, middle);
  EXPECT_GT(complete_since_, all.start_unix_ns());
}

TEST_F(RingTest, AWindowLeavesOutWhatEndedBeforeIt) {
  const Range straddling = recorder_.Begin({}, "straddling");
  Write("before", 10);
  usleep(2000);
  const int64_t from = UnixNanos();
  usleep(2000);
  recorder_.End(straddling);
  Write("inside", 3);
  EXPECT_EQ(Tally(Take(from)), (std::map<std::string, int>{{"inside", 3}, {"straddling (cut)", 1}}));
}

TEST_F(RingTest, ABusyThreadPushesOutNeitherAQuietOneNorAnOpenRange) {
  std::thread([&] { Write("quiet", 5000); }).join();
  const Range open = recorder_.Begin({}, "open");
  Write("busy", 120'000);
  EXPECT_EQ(Tally(Take())["open (cut)"], 1);
  recorder_.End(open);
  Write("busy", 10'000);
  std::map<std::string, int> counts = Tally(Take());
  EXPECT_EQ(counts["open"], 1);
  EXPECT_GT(counts["quiet"], 0);
  Write("busy", 200'000);
  EXPECT_EQ(Tally(Take()).count("open"), 0);
}

TEST_F(RingTest, RangesThatNeverEndDoNotStopIt) {
  for (int round = 0; round < 200; ++round) {
    recorder_.Begin({}, "leaked");
    Write("work", 2000);
  }
  const Recording all = Take();
  EXPECT_EQ(all.counts(SourceId::kAnnotations).dropped, 0);
  EXPECT_GT(Tally(all)["work"], 30'000);
}

TEST_F(RingTest, ASmallBudgetTakesTheNewest) {
  Write("old", 20'000);
  Write("new", 2000);
  const Recording some = Take(0, uint64_t{3} * chunk::kBytes);
  EXPECT_EQ(Tally(some)["new"], 2000);
  EXPECT_EQ(some.counts(SourceId::kAnnotations).seen(), 22'000);
  EXPECT_GT(some.counts(SourceId::kAnnotations).dropped, 10'000U);
}

TEST_F(RingTest, AnOrdinaryCaptureKeepsAllThatTheRingForgets) {
  std::unique_ptr<Window> window = *recorder_.Open(kSources, 16 << 20);
  Write("shared", 300'000);
  const Recording capture(std::move(window), "");
  Write("after", 10);
  std::map<std::string, int> counts = Tally(Take());
  EXPECT_EQ(counts["after"], 10);
  EXPECT_GT(counts["shared"], 40'000);
  Write("after", 100'000);
  EXPECT_EQ(Tally(capture), (std::map<std::string, int>{{"shared", 300'000}}));
}

TEST_F(RingTest, ADevicesBuffersStayRaw) {
  for (char number = 0; number < 100; ++number) {
    const std::span<char> buffer = recorder_.Lend(SourceId::kCupti);
    std::ranges::fill(buffer.first(5), number);
    recorder_.TakeBack(buffer.data(), 5, [](auto...) { return 0; });
    ring_->Tend();
  }
  const Recording all = Take();
  const std::vector<Snapshot::Buffer>& buffers = all.snapshot().buffers;
  ASSERT_GT(buffers.size(), 10);
  EXPECT_EQ(std::string(buffers.back().bytes.data(), buffers.back().bytes.size()), std::string(5, 99));
  EXPECT_EQ(all.counts(SourceId::kCupti).overwritten, 500 - 5 * buffers.size());
}

TEST_F(RingTest, WritersRaceItsThreadItsSnapshotsAndItsEnd) {
  std::atomic<bool> is_over = false;
  std::vector<std::jthread> writers(3);
  for (std::jthread& writer : writers) {
    writer = std::jthread([&] {
      while (!is_over.load()) {
        const Range outer = recorder_.Begin({}, "outer");
        for (int i = 0; i < 100; ++i) recorder_.End(recorder_.Begin({}, "inner"));
        recorder_.End(outer);
        usleep(20);
      }
    });
  }
  for (int round = 0; round < 3; ++round) {
    for (uint64_t overwritten = 0; overwritten == 0;) {
      ring_->Wait(std::chrono::milliseconds(20));
      const Recording all = Take();
      overwritten = all.counts(SourceId::kAnnotations).overwritten;
      for (const auto& [name, count] : Tally(all))
        ASSERT_TRUE(name.starts_with("outer") || name.starts_with("inner")) << name;
    }
    Open();
  }
  is_over.store(true);
}

TEST_F(RingTest, ItsFileRecoversWhateverIsDamaged) {
  const std::string folder = testing::TempDir() + "/ring_test";
  std::filesystem::create_directories(folder);
  const std::unique_ptr<RingFile> file = *RingFile::Create(folder, "key", kRingBytes);
  Open(file->fd());
  file->Begin(ring_->opened(), kSources, "");
  recorder_.Begin({}, "open");
  const std::array args = {fleetprof_string("text", "value"), fleetprof_int("number", 7)};
  for (int i = 0; i < 400; ++i) recorder_.End(recorder_.Record({}, "with arguments", args));
  file->Update(recorder_.clock().Read(), 0, 0, R"({"version": 1, "sources": [{"name": "annotations"}]})");
  EXPECT_TRUE(ListDeadRings(folder).empty());

  const trace::RunFolder run = *trace::RunFolder::Create(folder);
  const absl::StatusOr<Recovered> whole = RecoverRing(file->path(), kForever, run);
  ASSERT_TRUE(whole.ok()) << whole.status();
  EXPECT_EQ(whole->report.sources[0].counts.seen(), 401);
  EXPECT_EQ(whole->open_ranges, std::vector<std::string>{"open"});

  std::string bytes(size_t{2} * chunk::kBytes, '\0');
  std::ifstream(file->path()).read(bytes.data(), std::ssize(bytes));
  std::mt19937 random(std::seed_seq::result_type{1});  // NOLINT(bugprone-random-generator-seed,cert-*)
  int torn = 0;
  for (int round = 0; round < 150; ++round) {
    std::string damaged = bytes;
    const size_t at = round % 5 == 0 ? random() % 56 : chunk::kBytes + random() % (round % 2 == 0 ? 200 : 15'000);
    damaged[at] = static_cast<char>(random());
    std::ofstream(folder + "/damaged") << damaged;
    const absl::StatusOr<Recovered> result = RecoverRing(folder + "/damaged", kForever, run);
    ASSERT_TRUE(result.ok() || at < chunk::kBytes) << result.status();
    torn += result.ok() && result->report.sources[0].counts.rejected > 0 ? 1 : 0;
  }
  EXPECT_GT(torn, 20);
}

}  // namespace
}  // namespace fleetprof::agent
