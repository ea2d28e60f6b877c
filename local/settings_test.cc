#include "local/settings.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fleetprof::local {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

Settings Read(const std::map<std::string, std::string>& variables) {
  return ReadSettings([&](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : found->second.c_str();
  });
}

TEST(Settings, SizesInBothKindsOfUnit) {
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

TEST(Settings, DurationsNeedAUnit) {
  EXPECT_EQ(ParseDuration("0.1s").value, 100'000'000);
  EXPECT_EQ(ParseDuration("500 ms").value, 500'000'000);
  EXPECT_EQ(ParseDuration("1h30m").value, 5'400'000'000'000);
  for (const char* bad : {"", "2", "s", "-2s", "2sec", "99999999999h"}) EXPECT_FALSE(ParseDuration(bad)) << bad;
}

TEST(Settings, EachAddressHasOneSpelling) {
  for (const char* same : {"9012", ":9012", "localhost:9012", "127.0.0.1:9012"}) {
    EXPECT_EQ(ParseListenAddress(same).value.text, "127.0.0.1:9012");
  }
  EXPECT_EQ(ParseListenAddress("[0:0::1]:80").value.text, "[::1]:80");
  for (const char* bad : {"", "127.0.0.1", ":0", ":65536", "example:80", "::1:80"}) {
    EXPECT_FALSE(ParseListenAddress(bad)) << bad;
  }
}

TEST(Settings, BeyondLoopbackNeedsInsecure) {
  for (const char* open : {"0.0.0.0:9012", "[::]:9012"}) {
    const Settings refused = Read({{"FLEETPROF_LISTEN", open}});
    EXPECT_FALSE(refused.listen);
    EXPECT_THAT(refused.problems, ElementsAre(HasSubstr("FLEETPROF_INSECURE=1")));
    EXPECT_TRUE(Read({{"FLEETPROF_LISTEN", open}, {"FLEETPROF_INSECURE", "1"}}).listen);
  }
}

TEST(Settings, BeyondLoopbackTlsNeedsALoginAndALoginNeedsTls) {
  const auto listens = [](std::map<std::string, std::string> variables) {
    variables.emplace("FLEETPROF_LISTEN", "0.0.0.0:9012");
    const Settings settings = Read(variables);
    EXPECT_EQ(settings.problems.empty(), settings.listen.has_value());
    return settings.listen.has_value();
  };
  EXPECT_FALSE(listens({{"FLEETPROF_TLS_CERT", "c"}}));
  EXPECT_FALSE(listens({{"FLEETPROF_TOKEN_FILE", "t"}}));
  EXPECT_TRUE(listens({{"FLEETPROF_TLS_CERT", "c"}, {"FLEETPROF_TOKEN_FILE", "t"}}));
  EXPECT_TRUE(listens({{"FLEETPROF_TLS_CERT", "c"}, {"FLEETPROF_TLS_CA", "a"}}));
  // What is asked for and cannot be enforced closes even a port that may be open to all.
  EXPECT_FALSE(listens({{"FLEETPROF_INSECURE", "1"}, {"FLEETPROF_TLS_CA", "a"}}));
  EXPECT_FALSE(listens({{"FLEETPROF_INSECURE", "1"}, {"FLEETPROF_TLS_CERT", "c"}, {"FLEETPROF_TLS_CLIENTS", "hub"}}));
  EXPECT_FALSE(listens({{"FLEETPROF_TLS_CERT", "c"}, {"FLEETPROF_TLS_CA", "a"}, {"FLEETPROF_TLS_CLIENTS", ","}}));
}

TEST(Settings, TheDefaultBufferIsWithinTheLargest) {
  EXPECT_EQ(Read({{"FLEETPROF_MAX_BUFFER", "8MiB"}}).buffer, 8 << 20);
  EXPECT_EQ(Read({{"FLEETPROF_BUFFER", "8GiB"}}).limits.max_buffer, uint64_t{8} << 30);
  const Settings both = Read({{"FLEETPROF_MAX_BUFFER", "8MiB"}, {"FLEETPROF_BUFFER", "9MiB"}});
  EXPECT_EQ(both.buffer, 8 << 20);
  EXPECT_THAT(both.problems, ElementsAre(HasSubstr("lowered")));
}

TEST(Settings, ABadVariableIsNamedAndSparesTheOthers) {
  const Settings settings = Read({{"FLEETPROF_BUFFER", "lots"}, {"FLEETPROF_LABELS", "a=1, b = x=y"}});
  EXPECT_THAT(settings.problems, ElementsAre(HasSubstr("FLEETPROF_BUFFER=lots")));
  EXPECT_FALSE(settings.buffer);
  EXPECT_THAT(settings.labels, ElementsAre(Pair("a", "1"), Pair("b", "x=y")));
  EXPECT_THAT(Read({{"FLEETPROF_BUFFER", ""}}).problems, IsEmpty());
}

TEST(Settings, SourcesExpandAndAMisspeltOneListsTheRest) {
  EXPECT_THAT(ExpandSources({"torch", "CPU"}).value, ElementsAre("torch", "annotations"));
  EXPECT_THAT(ExpandSources({"troch"}).error, AllOf(HasSubstr("'troch'"), HasSubstr("annotations, torch, python")));
  EXPECT_FALSE(ExpandSources({""}));
}

}  // namespace
}  // namespace fleetprof::local
