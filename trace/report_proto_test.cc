#include "trace/report_proto.h"

#include "gtest/gtest.h"

namespace fleetprof::trace {
namespace {

CaptureReport OverTheWire(const CaptureReport& report) {
  v1::CaptureReport sent;
  ToProto(report, &sent);
  v1::CaptureReport received;
  EXPECT_TRUE(received.ParseFromString(sent.SerializeAsString()));
  return FromProto(received);
}

TEST(ReportProtoTest, EveryFieldArrivesAndUnknownDiffersFromZero) {
  const CaptureReport report{{"gpu-7", 12, "python serve.py", "job", 0, {{"team", "search"}}},
                             "id",
                             "alice@laptop",
                             100,
                             200,
                             "steps",
                             4096,
                             1024,
                             {{"annotations", SourceState::kRecorded, "", {1, 2, 3, 4, 5, 6}},
                              {"torch", SourceState::kUnavailable, "not loaded", {}},
                              {"python", SourceState::kFailed, "no GIL", {.dropped = std::nullopt}}},
                             {"api", 3, 10, 20, 30},
                             {"a warning"},
                             {{"t", TriggerKind::kHang, "a>3x:open", "a", 1, 2, 3, 4, 5, 6, 7, 8},
                              {.kind = TriggerKind::kCrash, .predecessor = Identity{.pid = 1}}}};
  EXPECT_EQ(OverTheWire(report), report);
  EXPECT_EQ(OverTheWire({}), CaptureReport());
}

TEST(ReportProtoTest, TextThatIsNotUtf8StillArrives) {
  const CaptureReport report = OverTheWire({.identity = {.command = "x\xFF", .labels = {{"\xFE", "\xFD"}}}});
  EXPECT_EQ(report.identity.command, "x\uFFFD");
  EXPECT_EQ(report.identity.labels.at("\uFFFD"), "\uFFFD");
}

}  // namespace
}  // namespace fleetprof::trace
