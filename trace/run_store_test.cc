#include "trace/run_store.h"

#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "trace/draft_file.h"
#include "trace/test_folder.h"

namespace fleetprof::trace {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class RunStoreTest : public ::testing::Test {
 protected:
  absl::StatusOr<TargetRecord> Write(const std::string& name, const std::vector<std::string>& parts,
                                     const TargetRecord& record = {}) {
    TraceWriter writer(run_, name);
    for (const std::string& part : parts) {
      writer.BeginPart().IgnoreError();  // A failure must surface in Commit too.
      writer.Append(part).IgnoreError();
    }
    return writer.Commit(record);
  }

  TestFolder logdir_;
  RunFolder run_ = *RunFolder::Join(logdir_.path(), "run");
};

TEST_F(RunStoreTest, ARecordReadsBackWithItsParts) {
  const CaptureReport report{.identity = {.host = "gpu-7", .pid = 12, .rank = 3}, .warnings = {"careful"}};
  ASSERT_TRUE(Write(TraceName(report.identity), {"one", "three"}, {.target = "gpu-7:9012", .report = report}).ok());
  ASSERT_TRUE(Write("gpu-8:9012", {}, {.outcome = Outcome::kFailed, .error = "frozen"}).ok());

  EXPECT_EQ(run_.path(), logdir_.path() / "plugins/profile/run");
  EXPECT_THAT(FileNames(run_.path()),
              ElementsAre("gpu-7_rank3_pid12.fleetprof.json", "gpu-7_rank3_pid12.part2.xplane.pb",
                          "gpu-7_rank3_pid12.xplane.pb", "gpu-8_9012.fleetprof.json"));
  const std::vector<TargetRecord> records = *ReadRecords(run_.path());
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[0].target, "gpu-7:9012");
  EXPECT_EQ(records[0].report, report);
  ASSERT_EQ(records[0].parts.size(), 2);
  EXPECT_EQ(records[0].parts[1].bytes, 5);
  EXPECT_EQ(Contents(run_.path() / records[0].parts[1].name), "three");
  EXPECT_EQ(records[1].outcome, Outcome::kFailed);
  EXPECT_EQ(records[1].error, "frozen");
  EXPECT_FALSE(records[1].report);
}

TEST_F(RunStoreTest, AWriterThatNeverCommitsLeavesNothing) {
  {
    TraceWriter writer(run_, "a");
    ASSERT_TRUE(writer.BeginPart().ok());
    ASSERT_TRUE(writer.Append("half").ok());
  }
  EXPECT_THAT(FileNames(run_.path()), IsEmpty());
}

TEST_F(RunStoreTest, WritersOfOneNameNeverReplaceEachOther) {
  {
    std::vector<std::jthread> writers;
    for (char id = '0'; id < '8'; ++id) {
      writers.emplace_back([this, text = std::string(1, id)] { EXPECT_TRUE(Write("a", {text, text}, {text}).ok()); });
    }
  }
  EXPECT_EQ(FileNames(run_.path()).size(), 8 * 3);
  const std::vector<TargetRecord> records = *ReadRecords(run_.path());
  EXPECT_EQ(records.size(), 8);
  for (const TargetRecord& record : records) {
    for (const PartFile& part : record.parts) EXPECT_EQ(Contents(run_.path() / part.name), record.target);
  }
}

TEST_F(RunStoreTest, ALaterPartThatIsTakenMovesTheWholeTrace) {
  std::ofstream(run_.path() / "a.part2.xplane.pb") << "theirs";
  ASSERT_TRUE(Write("a", {"one", "two"}).ok());
  EXPECT_THAT(FileNames(run_.path()),
              ElementsAre("a-2.fleetprof.json", "a-2.part2.xplane.pb", "a-2.xplane.pb", "a.part2.xplane.pb"));
  EXPECT_EQ(Contents(run_.path() / "a.part2.xplane.pb"), "theirs");
}

TEST_F(RunStoreTest, NoRoomIsAnErrorThatNamesTheFileAndLeavesNothing) {
  absl::Status part;
  absl::Status record;
  absl::Status folder;
  {
    const FileSizeLimit limit(10);
    part = Write("a", {"fits", std::string(11, 'x')}).status();
    record = Write("a", {"fits"}).status();
    const FileSizeLimit none(0);
    folder = RunFolder::Create(logdir_.path()).status();
  }
  EXPECT_THAT(part.message(), AllOf(HasSubstr("run/a.part2.xplane.pb"), HasSubstr("too large")));
  EXPECT_THAT(record.message(), HasSubstr("run/a.fleetprof.json"));
  EXPECT_THAT(folder.message(), AllOf(HasSubstr("cannot write in"), HasSubstr("too large")));
  EXPECT_THAT(FileNames(run_.path()), IsEmpty());
  EXPECT_THAT(FileNames(run_.path().parent_path()), ElementsAre("run"));
}

TEST_F(RunStoreTest, AWriterSurvivesTheRemovalOfItsEmptyRun) {
  TraceWriter writer(run_, "a");
  ASSERT_TRUE(writer.BeginPart().ok());
  run_.RemoveIfEmpty();
  ASSERT_TRUE(writer.Commit({}).ok());
  run_.RemoveIfEmpty();
  EXPECT_THAT(FileNames(run_.path()), ElementsAre("a.fleetprof.json", "a.xplane.pb"));
}

TEST_F(RunStoreTest, NewRunsDifferAndSortInOrder) {
  std::filesystem::path previous;
  for (int i = 0; i < 12; ++i) {
    const std::filesystem::path path = RunFolder::Create(logdir_.path())->path();
    EXPECT_LT(previous, path);
    previous = path;
  }
}

TEST_F(RunStoreTest, NamesCannotLeaveTheirFolder) {
  EXPECT_EQ(TraceName({.host = "../a b/\xFF", .pid = 1}), "_._a_b___pid1");
  EXPECT_TRUE(Write(TraceName({.host = std::string(1000, 'h')}), {"x"}).ok());
  for (const char* name : {"", "..", "a/b"})
    EXPECT_TRUE(absl::IsInvalidArgument(RunFolder::Join(logdir_.path(), name).status()));
}

TEST_F(RunStoreTest, ALogdirThatIsAFileIsRefused) {
  std::ofstream(logdir_.path() / "file") << "x";
  EXPECT_THAT(RunFolder::Create(logdir_.path() / "file").status().message(), HasSubstr("Not a directory"));
}

TEST_F(RunStoreTest, ABadRecordIsAnErrorThatNamesIt) {
  for (const std::string& text :
       std::vector<std::string>{"", "[]", std::string(100000, '['), R"({"version": 2, "outcome": "saved"})",
                                R"({"version": 1, "outcome": "?"})",
                                R"({"version": 1, "outcome": "saved", "parts": [{"name": "../x", "bytes": 1}]})"}) {
    std::ofstream(run_.path() / "bad.fleetprof.json") << text;
    EXPECT_THAT(ReadRecords(run_.path()).status().message(), HasSubstr("bad.fleetprof.json")) << text.substr(0, 80);
  }
}

TEST(DraftFileTest, WorksWhereEveryFileMustHaveAName) {
  const TestFolder folder;
  std::ofstream(folder.path() / "taken") << "theirs";
  {
    DraftFile kept;
    DraftFile dropped;
    ASSERT_TRUE(kept.Open(folder.path() / "taken", DraftFile::Hiding::kDotName).ok());
    ASSERT_TRUE(dropped.Open(folder.path() / "taken", DraftFile::Hiding::kDotName).ok());
    ASSERT_TRUE(kept.Append("ours").ok());
    EXPECT_TRUE(absl::IsAlreadyExists(kept.Publish(folder.path() / "taken")));
    ASSERT_TRUE(kept.Publish(folder.path() / "vacant").ok());
    kept.Keep();
  }
  EXPECT_THAT(FileNames(folder.path()), ElementsAre("taken", "vacant"));
  EXPECT_EQ(Contents(folder.path() / "taken"), "theirs");
  EXPECT_EQ(Contents(folder.path() / "vacant"), "ours");
}

}  // namespace
}  // namespace fleetprof::trace
