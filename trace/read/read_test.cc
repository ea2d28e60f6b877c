// Files that are past a limit, or that a fuzzer found. Each is read under a cap on memory.

#include "trace/read/read.h"

#include <gmock/gmock.h>
#include <zstd.h>

#include "absl/strings/str_cat.h"
#include "trace/model/chrome_names.h"
#include "trace/model/wire.h"
#include "trace/test_folder.h"
#include "trace/test_memory.h"

namespace fleetprof::trace {
namespace {

using ::testing::HasSubstr;

std::string Repeat(std::string_view text, size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

std::string Zstd(std::string_view bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), 0);
  frame.resize(ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1));
  return frame;
}

// Unpacks to `head`, and then to `piece` over and over for about 10 GB.
std::string Endless(std::string_view head, std::string_view piece) {
  return Zstd(head) + Repeat(Zstd(Repeat(piece, (1 << 20) / piece.size())), 10'000);
}

std::string Header(int field, size_t size) {
  std::string out;
  return wire::PutHeader(out, field, size), out;
}

std::string Field(int field, std::string_view bytes) { return Header(field, bytes.size()).append(bytes); }

std::string Plane(const std::string& fields) { return Field(1, Field(2, "/host:CPU") + fields); }

class ReadTest : public testing::Test {
 protected:
  // The error's message, or "".
  std::string Read(std::string_view bytes, uint64_t max_events = 100'000) {
    std::ofstream(folder_.path() / "trace") << bytes;
    const MemoryCap cap(128 << 20);
    trace_.processes.clear();
    return std::string(
        ReadTrace({{folder_.path() / "trace"}}, {.args = true, .max_events = max_events}, trace_).message());
  }

  const std::string huge_plane_ = Header(1, size_t{1} << 50) + Field(2, "/host:CPU");
  TestFolder folder_;
  Trace trace_;
};

TEST_F(ReadTest, PackedDataMayNotGrowWithoutEnd) {
  EXPECT_THAT(Read(Endless("[", " ")), HasSubstr("unpacks to more than 2,000 times its size"));
  // An empty gzip member and its padding, of which the last layer gives nothing.
  const std::string member = std::string("\x1F\x8B\x08\0\0\0\0\0\0\x03\x03", 11) + std::string(9, 0);
  EXPECT_THAT(Read(Endless(member, std::string(1, 0))), HasSubstr("unpacks to more than 2,000 times its size"));
}

TEST_F(ReadTest, ALengthInAnXSpaceReservesNothing) {
  EXPECT_THAT(Read(huge_plane_ + Header(4, size_t{1} << 40)), HasSubstr("one item is larger than 256 MiB"));
  EXPECT_EQ(Read(huge_plane_ + Header(4, 255 << 20)), "");
  EXPECT_THAT(trace_.processes.at(0).warnings.at(0), HasSubstr("cut short"));
}

TEST_F(ReadTest, NoListOfAnXSpaceIsEndless) {
  EXPECT_THAT(Read(Endless(Plane(""), Field(3, ""))), HasSubstr("more than 100,000 warnings"));
  EXPECT_THAT(Read(Endless(huge_plane_, Field(6, ""))), HasSubstr("more than 100,000 stats on one plane"));
  EXPECT_THAT(Read(Endless(huge_plane_, Field(4, Field(2, Field(5, ""))))),
              HasSubstr("100,000 arguments to one event"));
  EXPECT_THAT(Read(Plane(Field(3, Field(4, Repeat(Field(4, ""), 9'000'000))))), HasSubstr("100,000 arguments"));
  EXPECT_THAT(Read(Endless(huge_plane_ + Header(3, size_t{1} << 40), Field(4, ""))), HasSubstr("100,000 events"));
  const std::string long_line = Field(3, Field(2, std::string(9000, 'x')) + Field(4, ""));
  EXPECT_THAT(Read(Endless(huge_plane_, long_line)), HasSubstr("more names than fit in memory"));
}

TEST_F(ReadTest, NoListOfJsonIsEndless) {
  for (const std::string_view phase : {"X", "E", "e", "s"}) {
    EXPECT_THAT(Read(Endless("[", absl::StrCat(R"({"ts":1,"ph":")", phase, "\"},")), 1000), HasSubstr("1,000 events"));
  }
  EXPECT_THAT(Read(R"([{"args":{)" + Repeat(R"("":0,)", 2'000'000) + "}}]"), HasSubstr("100,000 arguments"));
  EXPECT_THAT(Read(R"({"WARNING":[)" + Repeat("0,", 5'000'000) + "]}"), HasSubstr("100,000 warnings"));
  EXPECT_THAT(Read(R"([{"ph":"M","name":"fleetprof_process","args":{"warnings":[)" + Repeat("0,", 5'000'000) + "]}}]"),
              HasSubstr("100,000 warnings"));
}

TEST_F(ReadTest, AnEventThatIsLeftOutStillShowsThatJsonIsATrace) {
  EXPECT_THAT(Read(R"([{"name":"a"}])"), HasSubstr("no event has a \"ph\""));
  for (const std::string_view phase : {"f", "P"}) {
    ASSERT_EQ(Read(absl::StrCat(R"([{"name":"a"},{"ts":7,"ph":")", phase, "\"}]")), "") << phase;
    Trace bare;
    ASSERT_TRUE(ReadTrace({{folder_.path() / "trace"}}, {}, bare).ok()) << phase;
    EXPECT_THAT(bare.processes.at(0).warnings, testing::Contains("left out 1 event with no \"ph\""));
  }
}

TEST_F(ReadTest, WhatIsCopiedForEachTrackIsShort) {
  const std::string name(4097, 'x');
  for (const std::string& file :
       {Field(1, Field(2, name)), Plane("") + Field(4, name), R"({"host_name":")" + name + "\"}",
        R"([{"ph":"C","ts":1,"args":{"a":1,"b":2},"name":")" + name + "\"}]",
        R"([{"ph":"i","ts":1,"args":{"inferred_from":")" + name + "\"}}]"}) {
    EXPECT_THAT(Read(file), HasSubstr("is longer than 4,096 bytes"));
  }
}

TEST_F(ReadTest, ManyProcessesDoNotEachGetEveryDevice) {
  std::string devices, events;
  for (int i = 0; i < 5000; ++i) {
    absl::StrAppend(&devices, R"({"id":)", i, "},");
    absl::StrAppend(&events, R"({"ph":"i","ts":1,"pid":)", i, "},");
  }
  EXPECT_EQ(Read(absl::StrCat(R"({"deviceProperties":[)", devices, R"(],"traceEvents":[)", events, "]}")), "");
  EXPECT_EQ(trace_.processes.size(), 5000);
}

TEST_F(ReadTest, AReportThatIsTooDeepOrTooLargeIsLeftOutWithAWarning) {
  const std::string names = Field(5, Field(2, Field(2, "fleetprof_report")));
  for (const auto& [report, cause] : {std::pair(Repeat("[", 5'000'000), "it nests more than 16 deep"),
                                      std::pair("[" + Repeat("{},", 3'000'000), "it has more than 50000 values")}) {
    EXPECT_EQ(Read(Plane(names + Field(6, Field(5, report)))), "");
    EXPECT_THAT(trace_.processes.at(0).warnings.at(0), HasSubstr(cause));
  }
}

TEST_F(ReadTest, AReportInJsonThatCannotBeReadIsLeftOutWithAWarning) {
  EXPECT_EQ(Read(absl::StrCat(R"([{"ph":"M","name":")", chrome::kProcessMetadata, R"(","args":{"report":"{"}}])")), "");
  EXPECT_THAT(trace_.processes.at(0).warnings.at(0), HasSubstr("what was lost is unknown"));
}

}  // namespace
}  // namespace fleetprof::trace
