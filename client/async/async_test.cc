#include <algorithm>
#include <thread>
#include <vector>

#include "client/async/loop.h"
#include "client/async/round.h"
#include "client/async/turns.h"
#include "gtest/gtest.h"

namespace fleetprof::client {
namespace {

struct Tally {
  int working = 0;
  int most = 0;
  std::vector<int> order;
};

Task<> Work(Loop& loop, Turns& turns, int number, Tally& tally) {
  const Turns::Turn turn = co_await turns.Take();
  tally.order.push_back(number);
  tally.most = std::max(tally.most, ++tally.working);
  const std::function<void()> block = [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
  co_await loop.OnThread(block);
  --tally.working;
}

TEST(Turns, HoldTheLimitAndTheOrder) {
  Loop loop;
  Turns turns(loop, 3);
  Tally tally;
  for (int i = 0; i < 200; ++i) loop.Spawn(Work(loop, turns, i, tally));
  loop.Run();
  EXPECT_LE(tally.most, 3);
  EXPECT_EQ(tally.order.size(), 200);
  EXPECT_TRUE(std::ranges::is_sorted(tally.order));
}

Task<> Hang(Loop& loop, Turns& turns, std::stop_token until) {
  const Turns::Turn turn = co_await turns.Take();
  co_await loop.Until(std::move(until));
}

Task<bool> Raise(Turns& turns, std::stop_source signal) {
  const Turns::Turn turn = co_await turns.Take();
  co_return signal.request_stop();
}

TEST(Turns, ThoseThatHangDoNotUseThemUp) {
  Loop loop;
  Turns turns(loop, 2, absl::Milliseconds(1));
  const std::stop_source thaw;
  for (int i = 0; i < 10; ++i) loop.Spawn(Hang(loop, turns, thaw.get_token()));
  EXPECT_TRUE(loop.Finish(Raise(turns, thaw)));
}

Task<> Arrive(Loop& loop, Round& round, absl::Duration after, bool succeeded) {
  co_await loop.Until(loop.Now() + after);
  round.Arrive(succeeded);
}

Task<absl::Time> End(Loop& loop, Round& round) {
  co_await round.AwaitAll();
  co_return loop.Now();
}

TEST(Round, GivesUpOnlyOnceSomebodyHasSucceeded) {
  Loop loop;
  Round round(loop, absl::Milliseconds(5));
  round.Expect(3);
  const absl::Time began = loop.Now();
  loop.Spawn(Arrive(loop, round, absl::ZeroDuration(), false));
  loop.Spawn(Arrive(loop, round, absl::Milliseconds(30), true));
  EXPECT_GE(loop.Finish(End(loop, round)) - began, absl::Milliseconds(35));
}

}  // namespace
}  // namespace fleetprof::client
