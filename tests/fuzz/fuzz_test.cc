// A quick, seeded part of `./dev soak fuzz`.

#include <gtest/gtest.h>

#include "tests/fuzz/all.h"
#include "tests/fuzz/mutate.h"

namespace fleetprof::fuzz {
namespace {

constexpr size_t kMutations = 400;

class FuzzTest : public testing::TestWithParam<const Target*> {};

TEST_P(FuzzTest, AcceptsItsSeedsAndSurvivesTheirMutations) {
  const Target& target = *GetParam();
  const std::vector<std::string> seeds = target.seeds();
  for (size_t i = 0; i < seeds.size(); ++i) EXPECT_TRUE(target.run(seeds[i])) << "seed " << i;
  Random random(1);
  size_t accepted = 0;
  for (size_t i = 0; i < kMutations; ++i) {
    std::string input = seeds[i % seeds.size()];
    for (uint64_t changes = 1 + random() % 3; changes > 0; --changes)
      random() % 3 == 0 ? MutateBytes(input, random) : MutateValue(input, target.spelling, random);
    accepted += target.run(input) ? 1 : 0;
  }
  // Otherwise they would try only the first check, or none.
  EXPECT_GT(accepted, kMutations / 20);
  EXPECT_LT(accepted, kMutations - kMutations / 20);
}

INSTANTIATE_TEST_SUITE_P(, FuzzTest, testing::ValuesIn(kAll),
                         [](const auto& test) { return std::string(test.param->name); });

}  // namespace
}  // namespace fleetprof::fuzz

int main(int argc, char** argv) {
  fleetprof::fuzz::WorkForTheHubIfAsked(argc, argv);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
