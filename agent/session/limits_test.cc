#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "agent/session/memory_ledger.h"
#include "agent/session/pacer.h"
#include "gtest/gtest.h"
#include "local/registry.h"

namespace fleetprof::agent {
namespace {

constexpr uint64_t kMiB = 1 << 20;

// A root folder with real files in the kernel's formats.
class LimitsTest : public testing::Test {
 protected:
  LimitsTest() { EXPECT_NE(mkdtemp(root_.data()), nullptr); }
  ~LimitsTest() override {
    for (const int fd : sockets_) close(fd);
    std::filesystem::remove_all(root_);
  }

  void Put(const std::string& path, const std::string& content) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << content << "\n";
  }

  void LimitPod(uint64_t limit_mib, uint64_t used_mib) const {
    Put("/proc/self/cgroup", "0::/pod/app");
    Put("/sys/fs/cgroup/pod/app/memory.max", "max");
    Put("/sys/fs/cgroup/pod/memory.max", std::to_string(limit_mib * kMiB));
    Put("/sys/fs/cgroup/pod/memory.current", std::to_string((used_mib + 30) * kMiB));
    Put("/sys/fs/cgroup/pod/memory.stat", "anon 5\ninactive_file " + std::to_string(30 * kMiB));
  }

  // As a live agent.
  void Register(const std::string& key) {
    sockaddr_un address{};
    local::UnixAddress(local::SocketPath(root_, key), address);
    const int fd = sockets_.emplace_back(socket(AF_UNIX, SOCK_STREAM, 0));
    EXPECT_EQ(bind(fd, reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    EXPECT_TRUE(local::Register(root_, {.key = key}));
  }

  std::string root_ = "/tmp/fp-limits-XXXXXX";
  std::vector<int> sockets_;
};

TEST_F(LimitsTest, FindsAnAncestorsLimit) {
  LimitPod(1000, 400);
  Put("/sys/fs/cgroup/pod/cpu.max", "150000 100000");
  Put("/sys/fs/cgroup/pod/app/cpu.max", "max 100000");
  EXPECT_EQ(Cgroup(root_).Memory()->limit_bytes, 1000 * kMiB);
  EXPECT_EQ(Cgroup(root_).Memory()->used_bytes, 400 * kMiB);
  EXPECT_EQ(Cgroup(root_).Cores(), 1.5);
  Put("/sys/fs/cgroup/pod/cpu.stat", "usage_usec 9\nnr_periods 40\nnr_throttled 7\nthrottled_usec 300");
  EXPECT_EQ(Cgroup(root_).Throttling()->throttled_periods, 7);
  EXPECT_EQ(Cgroup(root_).Throttling()->throttled_ns, 300'000);
}

TEST_F(LimitsTest, ReadsVersion1AsAContainerSeesIt) {
  Put("/proc/self/cgroup", "4:cpu,cpuacct:/docker/1\n3:memory:/docker/1");
  Put("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  Put("/sys/fs/cgroup/memory/memory.usage_in_bytes", "700");
  Put("/sys/fs/cgroup/memory/memory.stat", "total_inactive_file 200");
  Put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  Put("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  EXPECT_FALSE(Cgroup(root_).Memory() || Cgroup(root_).Cores());
  Put("/sys/fs/cgroup/memory/memory.limit_in_bytes", "1000");
  Put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(Cgroup(root_).Memory()->used_bytes, 500);
  EXPECT_EQ(Cgroup(root_).Cores(), 0.5);
}

TEST_F(LimitsTest, NeighboursShareOneLedger) {
  LimitPod(1000, 550);  // Leaves 400 MiB after the margin.
  Register("1-1");
  Register("2-1");
  MemoryLedger first(Cgroup(root_), root_, "1-1");
  MemoryLedger second(Cgroup(root_), root_, "2-1");
  MemoryLedger::Promise promise = *first.Reserve(300 * kMiB, MemoryLedger::Fit::kExact);
  const absl::Status refused = second.Reserve(256 * kMiB, MemoryLedger::Fit::kExact).status();
  EXPECT_TRUE(absl::IsResourceExhausted(refused) && refused.message().ends_with("at most 100 MiB")) << refused;
  EXPECT_EQ(second.Reserve(256 * kMiB, MemoryLedger::Fit::kShrink)->bytes(), 50 * kMiB);
  promise.ReduceTo(16 * kMiB);
  EXPECT_TRUE(second.Reserve(384 * kMiB, MemoryLedger::Fit::kExact).ok());
}

TEST_F(LimitsTest, ADeadNeighboursPromiseIsVoid) {
  LimitPod(1000, 550);
  Register("1-1");
  MemoryLedger dead(Cgroup(root_), root_, "1-1");
  const MemoryLedger::Promise promise = *dead.Reserve(400 * kMiB, MemoryLedger::Fit::kExact);
  MemoryLedger alive(Cgroup(root_), root_, "2-1");
  EXPECT_FALSE(alive.Reserve(kMiB, MemoryLedger::Fit::kShrink).ok());
  close(sockets_.back());
  sockets_.clear();
  EXPECT_TRUE(alive.Reserve(400 * kMiB, MemoryLedger::Fit::kExact).ok());
}

TEST(Pacer, HoldsWorkToItsShareAndBanksNoIdleTime) {
  Pacer pacer(0.25);
  int64_t now = 1'000'000'000'000;
  const int64_t start = now;
  for (int i = 0; i < 1000; ++i) {
    now += 100'000;
    now += pacer.Spend(100'000, now);
  }
  EXPECT_NEAR(static_cast<double>(now - start), 400e6, 2e6);
  EXPECT_EQ(Pacer(2).Spend(100'000'000, now), 0);
}

}  // namespace
}  // namespace fleetprof::agent
