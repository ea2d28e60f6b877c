// What needs a server is in tests/e2e/test_s3.py.
#include "client/store/store.h"

#include "client/store/aws_settings.h"
#include "client/store/xml.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "trace/test_folder.h"

namespace fleetprof::client {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> Names(const absl::StatusOr<std::vector<StoreEntry>>& entries) {
  std::vector<std::string> names;
  for (const StoreEntry& entry : entries.value()) names.push_back(entry.name + (entry.is_folder ? "/" : ""));
  return names;
}

// tests/e2e/test_s3.py runs this suite on a bucket too, by naming it in the variable.
class StoreTest : public testing::Test {
 protected:
  std::string Logdir() const {
    const char* const given = std::getenv("FLEETPROF_TEST_LOGDIR");
    return (given != nullptr ? given : folder_.path()) /
           std::filesystem::path(testing::UnitTest::GetInstance()->current_test_info()->name());
  }

  trace::TestFolder folder_;
  std::shared_ptr<Store> store_ = OpenStore(Logdir()).value();
};

TEST_F(StoreTest, CreateNeverReplacesAndReplaceDoes) {
  ASSERT_TRUE(store_->Create("a/f", "first").ok());
  const std::string version = store_->Stat("a/f").value().version;
  EXPECT_TRUE(absl::IsAlreadyExists(store_->Create("a/f", "other")));
  EXPECT_EQ(store_->Read("a/f", 0, UINT64_MAX).value(), "first");
  ASSERT_TRUE(store_->Replace("a/f", "later").ok());
  EXPECT_EQ(store_->Read("a/f", 0, UINT64_MAX).value(), "later");
  EXPECT_NE(store_->Stat("a/f").value().version, version);
  EXPECT_EQ(store_->Stat("a/f").value().version, store_->List("a").value().at(0).version);
}

TEST_F(StoreTest, ReadsRanges) {
  ASSERT_TRUE(store_->Create("a/f", "0123456789").ok());
  ASSERT_TRUE(store_->Create("empty", "").ok());
  EXPECT_EQ(store_->Read("a/f", 2, 3).value(), "234");
  EXPECT_EQ(store_->Read("a/f", 8, 5).value(), "89");
  EXPECT_EQ(store_->Read("a/f", 10, 5).value(), "");
  EXPECT_EQ(store_->Read("a/f", 2, 0).value(), "");
  EXPECT_EQ(store_->Read("empty", 0, 5).value(), "");
  EXPECT_TRUE(absl::IsNotFound(store_->Read("absent", 0, 5).status()));
  EXPECT_TRUE(absl::IsNotFound(store_->Stat("a").status()));
}

TEST_F(StoreTest, ListsAndDeletes) {
  EXPECT_THAT(Names(store_->List("")), IsEmpty());
  for (const char* path : {"r/b", "r/a/x", "r/.hidden", "r2/<&> \"+"}) ASSERT_TRUE(store_->Create(path, "12").ok());
  EXPECT_THAT(Names(store_->List("r")), ElementsAre("a/", "b"));
  EXPECT_THAT(Names(store_->ListTree("")), ElementsAre("r/a/x", "r/b", "r2/<&> \"+"));
  EXPECT_EQ(store_->List("r").value().at(1).bytes, 2);
  EXPECT_GT(store_->List("r").value().at(1).modified_unix_ns, 0);
  EXPECT_TRUE(store_->Delete("absent").ok());
  EXPECT_TRUE(store_->DeleteTree("r").ok());
  EXPECT_THAT(Names(store_->ListTree("")), ElementsAre("r2/<&> \"+"));
  EXPECT_TRUE(absl::IsNotFound(store_->Stat("r/.hidden").status()));
}

TEST_F(StoreTest, NoPathLeavesTheLogdir) {
  for (const char* path : {"", "..", "../x", "/etc/x", "a//b", "a/./b"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(store_->Create(path, ""))) << path;
    EXPECT_TRUE(absl::IsInvalidArgument(store_->DeleteTree(path))) << path;
    EXPECT_TRUE(absl::IsInvalidArgument(store_->Fetch(path).status())) << path;
  }
}

TEST_F(StoreTest, NewRunsDifferAndWritersShareOneThatTheyJoin) {
  EXPECT_NE(CreateRun(store_).value().path(), CreateRun(store_).value().path());
  for (int writers = 0; writers < 2; ++writers) {
    trace::TraceWriter writer(JoinRun(store_, "shared").value(), "same");
    ASSERT_TRUE(writer.BeginPart().ok() && writer.Append("bytes").ok() && writer.Commit({}).ok());
  }
  EXPECT_EQ(ReadRecords(*store_, "shared").value().size(), 2);
  EXPECT_EQ(std::filesystem::file_size(store_->Fetch(RunPath("shared") + "/same-2.xplane.pb").value()), 5);
}

TEST(AwsSettings, ABucketIsInTheHostOnlyWhereItsCertificateCoversThat) {
  EXPECT_EQ(AwsSettings().BucketUrl("logs", "eu-west-1"), "https://logs.s3.eu-west-1.amazonaws.com");
  EXPECT_EQ(AwsSettings().BucketUrl("a.b", "cn-north-1"), "https://s3.cn-north-1.amazonaws.com.cn/a.b");
  AwsSettings own = {.s3_endpoint = "http://s3.test:9000"};
  EXPECT_EQ(own.BucketUrl("logs", "auto"), "http://s3.test:9000/logs");
  own.addressing_style = "virtual";
  EXPECT_EQ(own.BucketUrl("logs", "auto"), "http://logs.s3.test:9000");
}

TEST(Xml, FindsElementsByTheirWholeNameAndResolvesReferences) {
  const std::string_view xml =
      R"(<KeyCount>2</KeyCount><Key a="1">&lt;&#34;&#xFC;&amp;lt;&x</Key><Key /><Key>b</Key><Key>cut)";
  EXPECT_EQ(XmlText(xml, "Key"), "<\"ü&lt;&x");
  EXPECT_EQ(XmlElements(xml, "Key").size(), 2);
}

}  // namespace
}  // namespace fleetprof::client
