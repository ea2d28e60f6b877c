#include "agent/ring/spool.h"

#include <thread>

#include "agent/recorder/recording.h"
#include "agent/ring/recovery.h"
#include "agent/ring/ring.h"
#include "gtest/gtest.h"

namespace fleetprof::agent {
namespace {

constexpr SourceSet kSources = Bit(SourceId::kAnnotations);
constexpr char kDescription[] = R"({"version": 1, "sources": [{"name": "annotations"}]})";

class SpoolTest : public testing::Test {
 protected:
  void Settle() {
    file_ = *RingFile::Create(testing::TempDir(), "key", 0);
    file_->Begin(window_->opened(), kSources, "", {.logdir = "logs", .run = "run"});
    spool_.Settle(file_.get());
    spool_.Tend(kDescription);
  }

  void Write(int count, int between_turns = INT32_MAX) {
    for (int i = 1; i <= count; ++i) {
      recorder_.End(recorder_.Begin({}, "work"));
      if (i % between_turns == 0) spool_.Tend(kDescription);
    }
  }

  trace::EventCounts InFile() const { return LoadRing(file_->path())->report.sources[0].counts; }
  trace::EventCounts AtExit() { return Recording(std::move(window_), "").counts(SourceId::kAnnotations); }

  Recorder recorder_{Clock::Best()};
  std::unique_ptr<Window> window_ = *recorder_.Open(kSources, 8 << 20);
  Spool spool_{recorder_, *window_};
  std::unique_ptr<RingFile> file_;
};

TEST_F(SpoolTest, TheFileHasEveryEventToTheLastAndGrowsWithThem) {
  const Range first = recorder_.Begin({}, "before the file");
  Settle();
  EXPECT_LT(std::filesystem::file_size(file_->path()), 512 << 10);
  EXPECT_EQ(InFile(), (trace::EventCounts{.delivered = 1, .unfinished = 1}));
  recorder_.End(first);
  Write(200'999, 1000);
  EXPECT_EQ(InFile(), (trace::EventCounts{.delivered = 201'000}));
  EXPECT_EQ(AtExit(), InFile());
}

TEST_F(SpoolTest, ABurstThatOutrunsItIsAdmittedAndThenMadeGood) {
  Settle();
  Write(300'000);
  EXPECT_LT(InFile().delivered, 300'000);
  EXPECT_EQ(InFile().dropped, std::nullopt);
  spool_.Tend(kDescription);
  EXPECT_EQ(InFile(), (trace::EventCounts{.delivered = 300'000}));
  EXPECT_EQ(AtExit(), InFile());
}

TEST_F(SpoolTest, AFullBufferKeepsTheOldestAndSaysSo) {
  Settle();
  Write(600'000, 1000);
  const trace::EventCounts in_file = InFile();
  EXPECT_LE(std::filesystem::file_size(file_->path()), (8 << 20) + chunk::kBytes);
  EXPECT_EQ(in_file.dropped, std::nullopt);
  const trace::EventCounts at_exit = AtExit();
  EXPECT_EQ(at_exit.delivered, in_file.delivered);
  EXPECT_EQ(at_exit.seen(), 600'000);
}

TEST_F(SpoolTest, WritersRaceItARingAndOtherWindows) {
  const std::unique_ptr<Ring> ring = *Ring::Open(recorder_, kSources, 1 << 20, nullptr);
  ASSERT_TRUE(ring->Settle(1 << 20, -1, 0).ok());
  std::atomic<int> writing = 3;
  std::vector<std::jthread> writers(writing);
  for (std::jthread& writer : writers) {
    writer = std::jthread([&] {
      Write(40'000);
      --writing;
    });
  }
  Settle();
  for (int turn = 0; writing > 0; ++turn) {
    const std::unique_ptr<Window> other = turn < 20 ? *recorder_.Open(kSources, 1 << 20) : nullptr;
    ring->Tend();
    spool_.Tend(kDescription);
  }
  writers.clear();
  spool_.Tend(kDescription);
  EXPECT_EQ(InFile(), (trace::EventCounts{.delivered = 120'000}));
  EXPECT_EQ(AtExit(), InFile());
}

}  // namespace
}  // namespace fleetprof::agent
