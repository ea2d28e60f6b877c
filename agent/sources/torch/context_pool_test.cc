#include "agent/sources/torch/context_pool.h"

#include <set>
#include <thread>

#include "gtest/gtest.h"

namespace fleetprof::agent::torch {
namespace {

TEST(ContextPoolTest, NeverHandsOutMemoryThatIsInUse) {
  ContextPool pool;
  std::set<void*> taken;
  for (size_t i = 0; i < 2 * ContextPool::kSlots; ++i) taken.insert(pool.TryTake());
  EXPECT_EQ(taken.erase(nullptr), 1);
  EXPECT_EQ(taken.size(), ContextPool::kSlots);

  std::thread([&] {
    for (void* const memory : taken) ContextPool::GiveBack(memory);
  }).join();
  void* const again = pool.TryTake();
  ASSERT_TRUE(taken.contains(again));
  ContextPool::GiveBack(again);
}

}  // namespace
}  // namespace fleetprof::agent::torch
