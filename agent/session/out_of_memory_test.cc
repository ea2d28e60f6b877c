// Runs sessions with an allocator that fails, at each allocation in turn and on whichever thread makes it.
#include <atomic>
#include <cstdlib>
#include <new>

#include "agent/out_of_memory/status.h"
#include "agent/session/test_host.h"
#include "gtest/gtest.h"

namespace {

// Allocations are numbered from 0, and those in this range fail.
std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> first_to_fail = INT64_MAX;
std::atomic<int64_t> last_to_fail = INT64_MAX;

// Allocations up to this size are spared, because export makes JSON, whose destructor cannot survive a failure.
constexpr size_t kSparedInExport = 1024;
std::atomic<size_t> spared_bytes = 0;

}  // namespace

[[gnu::noinline]] void* operator new(size_t size) {
  const int64_t number = size > spared_bytes ? allocations.fetch_add(1) : -1;
  void* const memory = number >= first_to_fail && number <= last_to_fail ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(size); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace fleetprof::agent {
namespace {

constexpr int kEvents = 5;

struct Outcome {
  absl::Status status;
  std::optional<trace::CaptureReport> report;
};

// Takes a session from its start to its bytes, and catches what the service would.
Outcome Capture(TestAgent& agent, bool from_ring) {
  Outcome outcome;
  spared_bytes = 0;
  outcome.status = OrOutOfMemory([&]() -> absl::Status {
    const int64_t began = UnixNanos();
    const absl::StatusOr<SessionInfo> session = agent.control.Start({.id = "a",
                                                                     .buffer_bytes = 4 << 20,
                                                                     .duration_ns = 60'000'000'000,
                                                                     .start_unix_ns = from_ring ? began : 0,
                                                                     .from_ring = from_ring});
    if (!session.ok()) return session.status();
    agent.Annotate("work", kEvents);
    absl::StatusOr<trace::CaptureReport> report = agent.control.Stop("a");
    if (!report.ok()) return report.status();
    outcome.report = *std::move(report);
    spared_bytes = kSparedInExport;
    const absl::StatusOr<std::shared_ptr<const ExportPlan>> bytes = agent.control.Collect("a", {});
    if (!bytes.ok()) return bytes.status();
    const absl::Status written = (*bytes)->Write(0, 0, [](std::string_view) { return absl::OkStatus(); });
    return written.ok() ? agent.control.Summarize("a").status() : written;
  });
  return outcome;
}

struct Shortage {
  bool is_lasting;  // Every later allocation fails too.
  bool from_ring;
};

class OutOfMemory : public testing::TestWithParam<Shortage> {};

TEST_P(OutOfMemory, ASessionIsWholeOrSaysWhyNotAndTheNextOneWorks) {
  const auto [is_lasting, from_ring] = GetParam();
  int failures = 0;
  bool has_failed_at_stop = false;
  for (int64_t number = 0;; ++number) {
    SCOPED_TRACE(number);
    TestAgent agent;
    if (from_ring) {
      ASSERT_TRUE(agent.control.SetFlightRecorder({.bytes = 1 << 20}, {}).ok());
    }
    allocations = 0;
    last_to_fail = is_lasting ? INT64_MAX : number;
    first_to_fail = number;
    const Outcome outcome = Capture(agent, from_ring);
    first_to_fail = INT64_MAX;
    if (allocations <= number && outcome.status.ok()) break;

    failures += outcome.status.ok() ? 0 : 1;
    if (!outcome.status.ok()) {
      ASSERT_TRUE(absl::IsResourceExhausted(outcome.status)) << outcome.status;
    }
    if (outcome.report && outcome.report->warnings.empty()) {
      ASSERT_EQ(outcome.report->delivered(), kEvents);
    }
    if (const absl::Status stopped = agent.control.Stop("a").status(); absl::IsResourceExhausted(stopped)) {
      has_failed_at_stop = true;
      ASSERT_EQ(stopped.message(), "the process ran out of memory, and the trace is lost");
      ASSERT_EQ(agent.control.Collect("a", {}).status(), stopped);
      // It has no trace to keep, so it is in nobody's way.
      ASSERT_TRUE(agent.control.Start({.id = "b"}).ok() && agent.control.Stop("b").ok());
      ASSERT_TRUE(agent.control.Release("b").ok());
    }
    ASSERT_TRUE(agent.control.Release("a").ok());
    ASSERT_FALSE(agent.host.session_active);
    ASSERT_EQ(agent.host.annotating, from_ring);
    const Outcome next = Capture(agent, from_ring);
    ASSERT_TRUE(next.status.ok()) << next.status;
    ASSERT_EQ(next.report->delivered(), kEvents);
  }
  EXPECT_GT(failures, 20);
  EXPECT_TRUE(has_failed_at_stop);
}

INSTANTIATE_TEST_SUITE_P(Shortages, OutOfMemory,
                         testing::Values(Shortage{false, false}, Shortage{true, false}, Shortage{false, true},
                                         Shortage{true, true}));

TEST(OutOfMemoryInOneAgent, NoShortageAtAStartKeepsAWindow) {
  TestAgent agent;
  for (int round = 0; round < 12; ++round) {
    for (int64_t number = 0;; ++number) {
      allocations = 0;
      spared_bytes = 0;
      first_to_fail = last_to_fail = number;
      const bool opened = Survives([&] { agent.recorder.Open(1, 1 << 20).IgnoreError(); });
      first_to_fail = INT64_MAX;
      if (opened) break;
    }
  }
  EXPECT_EQ(Capture(agent, false).status, absl::OkStatus());
}

struct GreedySource : Source {
  Availability Probe() override { return {true, ""}; }
  absl::Status Attach(const SourceOptions& /*options*/) override { throw std::bad_alloc(); }
  void Detach() override { throw std::bad_alloc(); }
};

TEST(OutOfMemoryInASource, FailsThatSourceAlone) {
  Sources sources;
  sources[static_cast<size_t>(SourceId::kTorch)] = std::make_unique<GreedySource>();
  TestAgent agent({}, std::move(sources));
  const Outcome outcome = Capture(agent, false);
  ASSERT_TRUE(outcome.status.ok());
  EXPECT_EQ(outcome.report->delivered(), kEvents);
  EXPECT_EQ(outcome.report->sources[1].state, trace::SourceState::kFailed);
  EXPECT_EQ(outcome.report->warnings, std::vector<std::string>{"torch: could not run: the process ran out of memory."});
}

}  // namespace
}  // namespace fleetprof::agent
