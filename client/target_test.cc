#include "client/target.h"

#include <sys/socket.h>
#include <unistd.h>

#include "client/discovery/yaml.h"
#include "client/store/xml.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"
#include "trace/test_folder.h"
#include "trace/test_memory.h"

namespace fleetprof::client {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;

absl::StatusOr<std::vector<Endpoint>> Find(const std::string& word) { return Resolve(ParseTargets({word})->front()); }

auto Is(const std::string& name, const std::string& uri, bool same_machine) {
  return testing::AllOf(Field(&Endpoint::name, name), Field(&Endpoint::uri, uri),
                        Field(&Endpoint::same_machine, same_machine));
}

std::vector<std::string> Texts(const std::string& word) {
  std::vector<std::string> texts;
  const std::vector<Target> targets = *ParseTargets({word});
  std::ranges::transform(targets, std::back_inserter(texts), &Target::text);
  return texts;
}

TEST(TargetTest, AHostListIsExpanded) {
  EXPECT_THAT(Texts("gpu[08-10,3]:1"), ElementsAre("gpu08:1", "gpu09:1", "gpu10:1", "gpu3:1"));
  EXPECT_THAT(Texts("r[1-2]n[9-10].dc,login:1"),
              ElementsAre("r1n9.dc:1", "r1n10.dc:1", "r2n9.dc:1", "r2n10.dc:1", "login:1"));
  EXPECT_THAT(ParseTargets({"n[1-999][1-999]:1"}).status().message(), HasSubstr("over 200000 hosts"));
}

TEST(TargetTest, WhatStandsForTooMuchIsRefusedInLittleMemory) {
  const trace::TestFolder folder;
  const std::string file = folder.path() / "hosts";
  std::string wide, slurm;
  for (int i = 0; i < 5000; ++i) wide += "n[1-99999]:1 ", slurm += "slurm:n[1-199999] ";
  const trace::MemoryCap cap(256 << 20);
  std::ofstream(file) << wide;
  EXPECT_THAT(ParseTargets({"@" + file}).status().message(), HasSubstr("hosts:1: there are over 200000 targets"));
  std::ofstream(file) << slurm;
  EXPECT_EQ(ParseTargets({"@" + file}).value().size(), 1);
  EXPECT_THAT(ParseTargets({"n[0-4294967295]:1"}).status().message(), HasSubstr("over 200000 hosts"));
  EXPECT_THAT(ParseTargets({"n[" + std::string(300, '0') + ",1]:1"}).status().message(), HasSubstr("253 bytes"));
  EXPECT_LT(ParseTargets({"n[" + std::string(9000, 'x') + "]:1"}).status().message().size(), 500);
}

TEST(TargetTest, AZeroByteHidesNothing) {
  EXPECT_THAT(ParseTargets({std::string("[::1\0x]:1", 9)}).status().message(), HasSubstr("a zero byte"));
}

TEST(YamlTest, WhatStandsForTooMuchIsRefusedInLittleMemory) {
  std::string aliases = "- &a " + std::string(1 << 20, 'x') + "\n";
  for (int i = 0; i < 10'000; ++i) aliases += "- *a\n";
  std::string many = "[";
  for (int i = 0; i < 5'000'000; ++i) many += "a,";
  const trace::MemoryCap cap(256 << 20);
  for (const std::string& text : {aliases, many + "]", std::string(1 << 20, '['), std::string("&a [*a]")})
    EXPECT_THAT(ParseYaml(text).status().message(), HasSubstr("too large or nested too deeply"));
}

TEST(XmlTest, ElementsNeverOverlap) {
  EXPECT_THAT(XmlElements("<a><a><a>x</a><a /><a>y</a>", "a"), ElementsAre("<a><a>x", "y"));
}

TEST(TargetTest, ASelectorInAFileKeepsItsSpaces) {
  const trace::TestFolder folder;
  const std::string file = folder.path() / "hosts";
  std::ofstream(file) << "slurm:7 k8s:prod/example.com/tier in (a, b) # pods\r\n";
  const std::vector<Target> targets = *ParseTargets({"@" + file});
  ASSERT_EQ(targets.size(), 2);
  EXPECT_EQ(targets[0].port, kDefaultPort);
  EXPECT_EQ(targets[1].host, "prod");
  EXPECT_EQ(targets[1].selector, "example.com/tier in (a, b)");
}

TEST(TargetTest, AnAddressKnowsWhetherItIsOnThisMachine) {
  EXPECT_THAT(*Find("127.0.0.2:9012"), ElementsAre(Is("127.0.0.2:9012", "ipv4:127.0.0.2:9012", true)));
  EXPECT_THAT(*Find(":9012"), ElementsAre(Is(":9012", "ipv4:127.0.0.1:9012", true)));
  EXPECT_THAT(*Find("[::1]:1"), ElementsAre(Is("[::1]:1", "ipv6:[::1]:1", true)));
  EXPECT_THAT(*Find("localhost:1"), ElementsAre(Is("localhost:1", "dns:///localhost:1", true)));
  EXPECT_THAT(*Find("192.0.2.1:1"), ElementsAre(Is("192.0.2.1:1", "ipv4:192.0.2.1:1", false)));
  EXPECT_THAT(*Find("unix:80"), ElementsAre(Is("unix:80", "dns:///unix:80", false)));
}

TEST(TargetTest, MistakesAreRefusedWithAdvice) {
  for (const char* word : {"",          "gpu-7",    "gpu-7:",      "gpu-7:0",    "gpu-7:65536",     "gpu-7:+80",
                           "::1:80",    "[zz]:80",  "pid:",        "pid:-1",     "pid:99999999999", "http://gpu-7:80",
                           "a b:80",    "@",        "@/",          "gpu[2-1]:1", "gpu[1:1",         "gpu[]:1",
                           "a,,b:1",    "gpu[1-2]", "dns:name",    "dns::1",     "slurm:",          "slurm:7:0",
                           "slurm:a;b", "k8s:",     "k8s:app=llm", "k8s:../x"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ParseTargets({word}).status())) << word;
  }
  EXPECT_THAT(ParseTargets({"4711"}).status().message(), HasSubstr("pid:4711"));
}

TEST(TargetTest, AFileMayComeFromAnyEditor) {
  const trace::TestFolder folder;
  const std::string file = folder.path() / "hosts";
  std::ofstream(file) << "\xEF\xBB\xBF# the fleet\r\n\r\ngpu-1:1 gpu-2:1 # two\r\n\tlocal";
  EXPECT_THAT(
      *ParseTargets({"gpu-2:1", "@" + file}),
      ElementsAre(Field(&Target::text, "gpu-2:1"), Field(&Target::text, "gpu-1:1"), Field(&Target::text, "local")));
  std::ofstream(file) << "gpu-1:1\ngpu-2\n";
  EXPECT_THAT(ParseTargets({"@" + file}).status().message(), HasSubstr("hosts:2: 'gpu-2'"));
  std::ofstream(file) << "# nobody\n";
  EXPECT_THAT(ParseTargets({"@" + file}).status().message(), HasSubstr("no targets"));
}

class LocalTargetTest : public ::testing::Test {
 protected:
  LocalTargetTest() { setenv("FLEETPROF_RUNTIME_DIR", folder_.path().c_str(), 1); }
  ~LocalTargetTest() override {
    for (const int fd : sockets_) close(fd);
  }

  void Register(int64_t pid, const std::string& key) {
    sockaddr_un address{};
    ASSERT_TRUE(local::UnixAddress(local::SocketPath(folder_.path(), key), address));
    sockets_.push_back(socket(AF_UNIX, SOCK_STREAM, 0));
    ASSERT_EQ(bind(sockets_.back(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    ASSERT_TRUE(local::Register(folder_.path(), {.key = key, .pid = pid}));
  }

  trace::TestFolder folder_;
  std::vector<int> sockets_;
};

TEST_F(LocalTargetTest, SaysWhyThereIsNobody) {
  EXPECT_THAT(Find("local").status().message(), HasSubstr("fleetprof run"));
  EXPECT_THAT(Find("pid:" + std::to_string(getpid())).status().message(), HasSubstr("has no agent"));
  EXPECT_THAT(Find("pid:2147483647").status().message(), HasSubstr("no such process"));
}

TEST_F(LocalTargetTest, APidMeansTheCallersOwnNamespaceFirst) {
  Register(7, "7-1");
  EXPECT_THAT(*Find("pid:7"), ElementsAre(Field(&Endpoint::uri, HasSubstr("/7-1.sock"))));
  Register(7, "7-2");
  EXPECT_THAT(Find("pid:7").status().message(), HasSubstr("several containers"));
  Register(7, local::ProcessKey(7));
  EXPECT_THAT(*Find("pid:7"), ElementsAre(Field(&Endpoint::uri, HasSubstr(local::ProcessKey(7)))));
  EXPECT_EQ(Find("local")->size(), 3);
}

}  // namespace
}  // namespace fleetprof::client
