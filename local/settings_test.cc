#include "local/settings.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fleetprof::local {
namespace {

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

TEST(Settings, ATriggersTimeMayBeABareZero) {
  EXPECT_EQ(Read({{"FLEETPROF_TRIGGER_BEFORE", "0"}}).trigger.before, 0);
  EXPECT_FALSE(ParseTriggerTime("25h"));
}

TEST(Settings, ABadVariableIsNamedAndSparesTheOthers) {
  const Settings settings = Read({{"FLEETPROF_BUFFER", "lots"}, {"FLEETPROF_LABELS", "a=1, b = x=y"}});
  EXPECT_THAT(settings.problems, ElementsAre(HasSubstr("FLEETPROF_BUFFER=lots")));
  EXPECT_FALSE(settings.buffer);
  EXPECT_THAT(settings.labels, ElementsAre(Pair("a", "1"), Pair("b", "x=y")));
  EXPECT_THAT(Read({{"FLEETPROF_BUFFER", ""}}).problems, IsEmpty());
}

}  // namespace
}  // namespace fleetprof::local
