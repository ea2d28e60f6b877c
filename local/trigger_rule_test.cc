#include "local/trigger_rule.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fleetprof::local {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;

TEST(TriggerRuleTest, ReadsEachKindOfLimit) {
  EXPECT_THAT(ParseTriggerRule("request>2s").value, FieldsAre("request>2s", "request", false, 0, 2'000'000'000, false));
  EXPECT_THAT(ParseTriggerRule(" step > 2.5x ").value, FieldsAre("step > 2.5x", "step", false, 2.5, 0, false));
  EXPECT_THAT(ParseTriggerRule("a>3x + 1ms").value, FieldsAre("a>3x + 1ms", "a", false, 3, 1'000'000, false));
  EXPECT_THAT(ParseTriggerRule("gloo:*>1us:open").value, FieldsAre("gloo:*>1us:open", "gloo:", true, 0, 1000, true));
  EXPECT_EQ(ParseTriggerRule("nccl:send 0->1>1s").value.name, "nccl:send 0->1");
}

TEST(TriggerRuleTest, SaysWhatIsWrong) {
  EXPECT_THAT(ParseTriggerRule("step").error, HasSubstr("in quotes for the shell"));
  EXPECT_THAT(ParseTriggerRule(">1s").error, HasSubstr("no name"));
  EXPECT_THAT(ParseTriggerRule("a>200").error, HasSubstr("such as 200ms"));
  EXPECT_THAT(ParseTriggerRule("a>0s").error, HasSubstr("above zero"));
  EXPECT_THAT(ParseTriggerRule("a>0.5x").error, HasSubstr("from 1x"));
  EXPECT_THAT(ParseTriggerRule("a>3x-1s").error, HasSubstr("only +TIME"));
  EXPECT_THAT(ParseTriggerRule("a>1s:closed").error, HasSubstr("'a>1s:closed' is no rule"));
  EXPECT_THAT(ParseTriggerRule(std::string(600, 'a') + ">1s").error, HasSubstr("512 bytes"));
}

TEST(TriggerRuleTest, ACommaPartsRulesUnlessItIsInAName) {
  EXPECT_THAT(SplitTriggerRules("a>1s, map<int>, b>3x,,c>1s:open,").value,
              ElementsAre("a>1s", "map<int>, b>3x", "c>1s:open"));
  EXPECT_THAT(SplitTriggerRules("a>1,b>1s").error, HasSubstr("'a>1' is no rule"));
  EXPECT_THAT(SplitTriggerRules("a>1s,b").error, HasSubstr("'b' is no rule"));
  EXPECT_THAT(SplitTriggerRules("a>1s,b,").error, HasSubstr("'b,' is no rule"));
  EXPECT_THAT(SplitTriggerRules("off"), FieldsAre(ElementsAre(), ""));
  std::string many;
  for (size_t count = 0; count <= kMaxTriggerRules; ++count) many += "a>1s,";
  EXPECT_THAT(SplitTriggerRules(many).error, HasSubstr("32 rules"));
}

}  // namespace
}  // namespace fleetprof::local
