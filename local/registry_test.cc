#include "local/registry.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fleetprof::local {
namespace {

using ::testing::IsEmpty;

class RegistryTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  int Listen(const Registration& agent) {
    sockaddr_un address{};
    EXPECT_TRUE(UnixAddress(SocketPath(folder_, agent.key), address));
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    EXPECT_EQ(bind(fd, reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    EXPECT_EQ(listen(fd, 1), 0);
    EXPECT_TRUE(Register(folder_, agent));
    return fd;
  }

  std::string folder_ = "/tmp/registry-XXXXXX";  // Bazel's own temporary folder is too long for a socket.
};

TEST_F(RegistryTest, ListsLiveAgentsWithoutWakingThem) {
  pollfd listener{.fd = Listen({.key = "7-1", .pid = 7, .command = "a\npid=9", .listen = "127.0.0.1:1"}),
                  .events = POLLIN};
  const std::vector<Registration> agents = ListAgents(folder_);
  ASSERT_EQ(agents.size(), 1);
  EXPECT_EQ(agents[0].pid, 7);
  EXPECT_EQ(agents[0].command, "a pid=9");
  EXPECT_EQ(agents[0].listen, "127.0.0.1:1");
  EXPECT_EQ(poll(&listener, 1, 0), 0);
  close(listener.fd);
}

TEST_F(RegistryTest, RemovesWhatADeadAgentLeft) {
  close(Listen({.key = "7-1", .pid = 7}));
  EXPECT_THAT(ListAgents(folder_), IsEmpty());
  for (const auto& file : std::filesystem::directory_iterator(folder_)) {
    std::filesystem::last_write_time(file, std::filesystem::file_time_type::clock::now() - std::chrono::minutes(1));
  }
  EXPECT_THAT(ListAgents(folder_), IsEmpty());
  EXPECT_TRUE(std::filesystem::is_empty(folder_));
}

TEST_F(RegistryTest, ANewFolderIsPrivate) {
  ASSERT_EQ(PrepareRuntimeFolder(folder_ + "/a/b"), "");
  struct stat folder{};
  ASSERT_EQ(stat((folder_ + "/a/b").c_str(), &folder), 0);
  EXPECT_EQ(folder.st_mode & 0777, 0700);
  EXPECT_NE(PrepareRuntimeFolder("/dev/null/x"), "");
}

TEST(DescribeCommand, KeepsTheScriptAndNoOtherArgument) {
  EXPECT_EQ(DescribeCommand({"/bin/server", "--token", "secret"}), "server");
  EXPECT_EQ(DescribeCommand({"python3", "-u", "-X", "dev", "/app/serve.py", "secret"}), "python3 serve.py");
  EXPECT_EQ(DescribeCommand({"python", "-um", "vllm.serve", "secret"}), "python -m vllm.serve");
  EXPECT_EQ(DescribeCommand({"python", "-Bc", "secret"}), "python -c");
  EXPECT_EQ(DescribeCommand({"python3.13t", "-", "secret"}), "python3.13t -");
  EXPECT_EQ(DescribeCommand({"python-server", "--token", "secret"}), "python-server");
  EXPECT_EQ(DescribeCommand({"worker --token a/secret"}), "worker");
}

}  // namespace
}  // namespace fleetprof::local
