// What watchers keep in a logdir: their claims and their incidents.
#include <atomic>
#include <thread>

#include "absl/time/clock.h"
#include "client/watch/claim.h"
#include "client/watch/incident.h"
#include "gtest/gtest.h"
#include "trace/test_folder.h"

namespace fleetprof::client {
namespace {

class LogdirTest : public testing::Test {
 protected:
  std::filesystem::path claims() const { return folder_.path() / "fleetprof/claims"; }

  const trace::TestFolder folder_;
  const std::shared_ptr<Store> store_ = *OpenStore(folder_.path().native());
};

TEST_F(LogdirTest, OneAtATimeHasAClaim) {
  std::atomic<int> holders = 0, turns = 0;
  std::vector<std::jthread> watchers(4);
  for (std::jthread& watcher : watchers) {
    watcher = std::jthread([&] {
      const auto claim = Claim::Take(*store_, "job", {}, absl::Minutes(1));
      ASSERT_TRUE(claim.ok());
      EXPECT_EQ(++holders, 1);
      absl::SleepFor(absl::Milliseconds(10));
      --holders;
      ++turns;
    });
  }
  watchers.clear();
  EXPECT_EQ(turns, 4);
  EXPECT_TRUE(trace::FileNames(claims()).empty());
}

TEST_F(LogdirTest, TheWaitCanBeGivenUpAndIsOnlyForTheSameSubject) {
  const auto held = Claim::Take(*store_, "job", {});
  const std::stop_source give_up;
  give_up.request_stop();
  EXPECT_TRUE(absl::IsCancelled(Claim::Take(*store_, "job", give_up.get_token()).status()));
  EXPECT_TRUE(Claim::Take(*store_, "another job", give_up.get_token()).ok());
  EXPECT_EQ(trace::FileNames(claims()).size(), 1);
}

TEST_F(LogdirTest, TheClaimOfAKilledWatcherIsTakenOver) {
  std::string path;
  if (const auto held = Claim::Take(*store_, "job", {}); held.ok())
    path = "fleetprof/claims/" + *trace::FileNames(claims()).begin();
  ASSERT_TRUE(store_->Create(path, R"({"version": 1, "holder": "dead", "beat": 7})").ok());
  EXPECT_TRUE(Claim::Take(*store_, "job", {}, absl::Milliseconds(50)).ok());
  EXPECT_TRUE(trace::FileNames(claims()).empty());
}

TEST_F(LogdirTest, AnIncidentIsReadAsItWasWritten) {
  const Alarm alarm = {
      {.id = "t", .kind = trace::TriggerKind::kHang, .name = "step"}, {.host = "h", .rank = 2}, "i", true};
  const Incident incident = {"run", {"job"}, 5, 9, Incident::State::kPartial, 2, "me", {alarm}, 3, {"rank 1: gone"}};
  IncidentLog log(*store_);
  ASSERT_TRUE(log.Write(incident).ok());
  EXPECT_EQ(log.List(9)->entries.at(0)->finding, std::nullopt);
  ASSERT_TRUE(log.WriteFinding("run", {2, "text", "evidence", "[1]"}).ok());

  const auto entry = log.List(9)->entries.at(0);
  const Incident& read = *entry->incident;
  EXPECT_EQ(std::tie(read.group, read.until_unix_ns, read.state, read.revision, read.traces, read.problems),
            std::tie(incident.group, incident.until_unix_ns, incident.state, incident.revision, incident.traces,
                     incident.problems));
  EXPECT_EQ(std::tie(read.alarms.at(0).trigger, read.alarms[0].process, read.alarms[0].stored),
            std::tie(alarm.trigger, alarm.process, alarm.stored));
  EXPECT_EQ(entry->finding->delays, "[1]");
  ASSERT_TRUE(ForgetIncident(*store_, "run").ok());
  EXPECT_TRUE(trace::FileNames(folder_.path() / kIncidentsFolder).empty());
}

TEST_F(LogdirTest, ADamagedOrNewerIncidentIsListedWithItsFault) {
  ASSERT_TRUE(store_->Create(IncidentPath("damaged"), "[[").ok());
  ASSERT_TRUE(store_->Create(IncidentPath("newer"), R"({"version": 2})").ok());
  const IncidentLog::Listing listing = *IncidentLog(*store_).List(9);
  ASSERT_EQ(listing.entries.size(), 2);
  for (const auto& entry : listing.entries) {
    EXPECT_EQ(entry->incident.status().code(),
              entry->run == "newer" ? absl::StatusCode::kUnimplemented : absl::StatusCode::kDataLoss);
  }
}

}  // namespace
}  // namespace fleetprof::client
