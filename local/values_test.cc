#include "local/values.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fleetprof::local {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Values, SizesInBothKindsOfUnit) {
  EXPECT_EQ(ParseSize("4096").value, 4096);
  EXPECT_EQ(ParseSize("1.5GiB").value, 3ULL << 29);
  EXPECT_EQ(ParseSize(" 256 mi\r").value, 256 << 20);
  EXPECT_EQ(ParseSize("100MB").value, 100'000'000);
  for (const char* bad : {"", "MiB", "-1", "1e9", "12 parsecs", "1,5GiB", "99999999999999TiB"}) {
    EXPECT_FALSE(ParseSize(bad)) << bad;
  }
  EXPECT_EQ(FormatSize(3ULL << 29), "1.5 GiB");
  EXPECT_EQ(FormatSize(256 << 20), "256 MiB");
}

TEST(Values, DurationsNeedAUnit) {
  EXPECT_EQ(ParseDuration("0.1s").value, 100'000'000);
  EXPECT_EQ(ParseDuration("500 ms").value, 500'000'000);
  EXPECT_EQ(ParseDuration("1h30m").value, 5'400'000'000'000);
  for (const char* bad : {"", "2", "s", "-2s", "2sec", "99999999999h"}) EXPECT_FALSE(ParseDuration(bad)) << bad;
}

TEST(Values, EachAddressHasOneSpelling) {
  for (const char* same : {"9012", ":9012", "localhost:9012", "127.0.0.1:9012"}) {
    EXPECT_EQ(ParseListenAddress(same).value.text, "127.0.0.1:9012");
  }
  EXPECT_EQ(ParseListenAddress("[0:0::1]:80").value.text, "[::1]:80");
  for (const char* bad : {"", "127.0.0.1", ":0", ":65536", "example:80", "::1:80"}) {
    EXPECT_FALSE(ParseListenAddress(bad)) << bad;
  }
}

TEST(Values, SourcesExpandAndAMisspeltOneListsTheRest) {
  EXPECT_THAT(ExpandSources({"torch", "CPU"}).value, ElementsAre("torch", "annotations"));
  EXPECT_THAT(ExpandSources({"troch"}).error, AllOf(HasSubstr("'troch'"), HasSubstr("annotations, torch, python")));
  EXPECT_FALSE(ExpandSources({""}));
}

}  // namespace
}  // namespace fleetprof::local
