#include "client/selection.h"

#include <array>

#include "gtest/gtest.h"

namespace fleetprof::client {
namespace {

TEST(Filter, EveryPartMustHold) {
  const trace::Identity worker{.command = "python serve.py", .rank = 3, .labels = {{"app", "a=b"}}};
  const auto passes = [&](const char* rule) { return Filter{.labels = {*LabelRule::Parse(rule)}}.Passes(worker); };
  EXPECT_TRUE(passes("app") && passes("app=a=b") && passes("app!=c") && passes("zone!=c"));
  EXPECT_FALSE(passes("zone") || passes("app=") || passes("app!=a=b"));
  EXPECT_TRUE((Filter{.ranks = *RankRange::ParseList("0,2-3"), .command = "serve"}.Passes(worker)));
  EXPECT_FALSE((Filter{.ranks = *RankRange::ParseList("0,2-3"), .command = "train"}.Passes(worker)));
  EXPECT_FALSE(Filter{.ranks = *RankRange::ParseList("0")}.Passes({}));
  for (const char* list : {"", "3-1", "-1", "1,", "a"}) EXPECT_FALSE(RankRange::ParseList(list).ok()) << list;
}

TEST(Filter, ALabelThatIsNotKnownYetRulesNothingOut) {
  const Filter filter{.labels = {*LabelRule::Parse("role=decode")}};
  EXPECT_TRUE(filter.MayPass({{"app", "llm"}}));
  EXPECT_FALSE(filter.MayPass({{"role", "prefill"}}));
}

TEST(Shard, EachAddressHasOneAndTheyAreEven) {
  std::array<int, 8> sizes{};
  for (int host = 0; host < 8000; ++host) {
    const std::string address = "ipv4:10.0." + std::to_string(host / 250) + "." + std::to_string(host % 250) + ":9012";
    int holders = 0;
    for (uint32_t index = 0; index < sizes.size(); ++index) {
      if (!Shard{index, sizes.size()}.Holds(address)) continue;
      ++holders;
      ++sizes[index];
    }
    ASSERT_EQ(holders, 1);
  }
  for (const int size : sizes) EXPECT_NEAR(size, 1000, 120);
  for (const char* text : {"4/4", "1", "0/0", "-1/2", "/"}) EXPECT_FALSE(Shard::Parse(text).ok()) << text;
}

}  // namespace
}  // namespace fleetprof::client
