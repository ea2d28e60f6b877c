// Holds the Controller to a model of its state machine, through seeded random calls, and then lets callers race.
//
// FLEETPROF_TEST_SCALE multiplies the work, for ./dev soak.

#include <algorithm>
#include <cstdlib>
#include <random>

#include "absl/strings/str_cat.h"
#include "agent/session/test_host.h"
#include "gtest/gtest.h"

namespace fleetprof::agent {
namespace {

using absl::StatusCode;
using enum SessionState;

constexpr int64_t kLongNs = 500'000'000'000;

int Scale() {
  const char* const text = std::getenv("FLEETPROF_TEST_SCALE");
  return text != nullptr ? static_cast<int>(std::strtol(text, nullptr, 10)) : 1;
}

// proto/agent.proto's contract, for calls that come one at a time and long before any deadline.
class Model {
 public:
  struct Session {
    std::string id;
    bool is_cut;
    SessionState state;
    uint64_t events = 0;
  };

  const Session* Find(const std::string& id) const {
    const Session* found = nullptr;
    for (const Session& session : sessions_) {
      if (id.empty() ? found == nullptr || found->is_cut : session.id == id) found = &session;
    }
    return found;
  }

  bool IsActive() const {
    return std::ranges::any_of(sessions_, [](const Session& each) { return !each.is_cut && each.state != kStopped; });
  }

  bool has_ring() const { return ring_bytes_ != 0; }

  void Annotate(int count) {
    ring_events_ += count;
    for (Session& session : sessions_) session.events += session.state == kRecording ? count : 0;
  }

  StatusCode Start(const SessionOptions& options) {
    if (Find(options.id) != nullptr) return StatusCode::kOk;
    const auto is_kin = [&](const Session& each) { return each.is_cut == options.from_ring; };
    auto displaced = sessions_.end();
    if (std::ranges::count_if(sessions_, is_kin) == (options.from_ring ? 4 : 1)) {
      displaced =
          std::ranges::find_if(sessions_, [&](const Session& each) { return is_kin(each) && each.state == kStopped; });
      if (displaced == sessions_.end()) return StatusCode::kAlreadyExists;
      if (!options.force) return StatusCode::kFailedPrecondition;
    }
    if (options.from_ring && !has_ring()) return StatusCode::kFailedPrecondition;
    if (!options.sources.empty()) return StatusCode::kInvalidArgument;
    if (displaced != sessions_.end()) sessions_.erase(displaced);
    sessions_.push_back({options.id, options.from_ring, kHeld});
    return options.hold_ns != 0 ? StatusCode::kOk : Schedule(options.id);
  }

  StatusCode Schedule(const std::string& id) {
    auto* const session = const_cast<Session*>(Find(id));
    if (session == nullptr) return StatusCode::kNotFound;
    if (session->state == kHeld) {
      session->state = session->is_cut ? kStopped : kRecording;
      session->events = session->is_cut ? ring_events_ : 0;
    }
    return StatusCode::kOk;
  }

  StatusCode Stop(const std::string& id) {
    auto* const session = const_cast<Session*>(Find(id));
    if (session == nullptr) return StatusCode::kNotFound;
    if (std::exchange(session->state, kStopped) != kHeld) return StatusCode::kOk;
    Release(id);
    return StatusCode::kAborted;
  }

  StatusCode Collect(const std::string& id) const {
    if (Find(id) == nullptr) return StatusCode::kNotFound;
    return Find(id)->state == kStopped ? StatusCode::kOk : StatusCode::kFailedPrecondition;
  }

  StatusCode Release(const std::string& id) {
    if (Find(id) == nullptr) return StatusCode::kOk;
    if (Find(id)->state != kStopped) return StatusCode::kFailedPrecondition;
    sessions_.erase(sessions_.begin() + (Find(id) - sessions_.data()));
    return StatusCode::kOk;
  }

  StatusCode Configure(uint64_t bytes) {
    if (bytes == ring_bytes_) return StatusCode::kOk;
    if (std::ranges::any_of(sessions_, [](const Session& each) { return each.is_cut && each.state != kStopped; }))
      return StatusCode::kFailedPrecondition;
    ring_bytes_ = bytes;
    ring_events_ = 0;
    return StatusCode::kOk;
  }

 private:
  std::vector<Session> sessions_;
  uint64_t ring_bytes_ = 0;
  uint64_t ring_events_ = 0;
};

// Few ids, so that calls often meet a session, a repeat or one that is gone.
class Dice {
 public:
  explicit Dice(int seed) : random_(seed) {}

  int Below(int limit) { return static_cast<int>(random_() % limit); }
  std::string Id() { return absl::StrCat("s", Below(8)); }
  std::string IdOrCurrent() { return Below(3) == 0 ? "" : Id(); }
  uint64_t RingBytes() { return Below(3) * (uint64_t{8} << 20); }

  SessionOptions Options() {
    SessionOptions options{.id = Id(), .buffer_bytes = 16 << 20, .duration_ns = kLongNs, .force = Below(3) == 0};
    options.from_ring = Below(2) == 0;
    options.hold_ns = Below(4) == 0 ? kLongNs : 0;
    if (!options.from_ring && Below(8) == 0) options.sources = {"no such source"};
    return options;
  }

 private:
  std::mt19937 random_;
};

// Returns what it did.
std::string TakeStep(Dice& dice, TestAgent& agent, Model& model) {
  Controller& control = agent.control;
  std::string id = dice.IdOrCurrent();
  const int choice = dice.Below(16);
  if (choice < 4) {
    const SessionOptions options = dice.Options();
    id = options.id;
    EXPECT_EQ(control.Start(options).status().code(), model.Start(options));
  } else if (choice < 6) {
    EXPECT_EQ(control.Schedule(id, 0, "").status().code(), model.Schedule(id));
  } else if (choice < 8) {
    const absl::StatusOr<trace::CaptureReport> report = control.Stop(id);
    EXPECT_EQ(report.status().code(), model.Stop(id));
    EXPECT_TRUE(!report.ok() || report->sources[0].counts == trace::EventCounts{.delivered = model.Find(id)->events});
  } else if (choice < 10) {
    EXPECT_EQ(control.Collect(id, {}).status().code(), model.Collect(id));
    EXPECT_EQ(control.Summarize(id).status().code(), model.Collect(id));
  } else if (choice < 12) {
    EXPECT_EQ(control.Release(id).code(), model.Release(id));
  } else if (choice < 13) {
    const uint64_t bytes = dice.RingBytes();
    EXPECT_EQ(control.Configure({.ring = {{.bytes = bytes}}}).code(), model.Configure(bytes));
  } else {
    const int count = dice.Below(200);
    agent.Annotate("work", count);
    model.Annotate(count);
  }
  // A session that was scheduled begins by itself, and a cut ends by itself.
  if (const Model::Session* const session = model.Find(id)) {
    EXPECT_TRUE(Eventually([&] {
      const absl::StatusOr<SessionInfo> info = control.WaitForStop(session->id, 0);
      return !info.ok() || info->state == session->state;
    }));
  }
  return absl::StrCat("choice ", choice, " for '", id, "'");
}

TEST(ModelTest, EveryAnswerAndEveryCountIsTheModels) {
  for (int seed = 0; seed < 12 * Scale(); ++seed) {
    TestAgent agent;
    Model model;
    Dice dice(seed);
    for (int step = 0; step < 150; ++step) {
      const std::string what = TakeStep(dice, agent, model);
      const AgentStatus status = agent.control.Status();
      EXPECT_EQ(status.session ? status.session->id : "none", model.Find("") != nullptr ? model.Find("")->id : "none");
      EXPECT_EQ(status.ring.has_value(), model.has_ring());
      EXPECT_EQ(agent.host.session_active, model.IsActive());
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step << ", " << what;
    }
  }
}

// Returns whether it took a trace all the way.
bool Race(Dice& dice, Controller& control) {
  const auto is_expected = [](const absl::Status& status) {
    return status.ok() || absl::IsAlreadyExists(status) || absl::IsFailedPrecondition(status) ||
           absl::IsNotFound(status) || absl::IsAborted(status) || absl::IsInvalidArgument(status);
  };
  if (dice.Below(16) == 0) control.Trigger("a call");
  if (dice.Below(16) == 0) {
    const absl::Status status = control.Configure({.ring = {{.bytes = dice.RingBytes() / 8}},
                                                   .rules = {{dice.Below(2) == 0 ? "work>1us" : "work>9x:open"}},
                                                   .after_ns = 0,
                                                   .interval_ns = 0});
    EXPECT_TRUE(is_expected(status)) << status;
  }
  for (const trace::Trigger& trigger : control.Watch(std::nullopt, 0).triggers)
    control.Release(trigger.id).IgnoreError();
  SessionOptions options = dice.Options();
  options.buffer_bytes = 1 << 20;
  absl::Status status = control.Start(options).status();
  if (status.ok() && dice.Below(4) != 0) status = control.Schedule(options.id, 0, "").status();
  EXPECT_TRUE(is_expected(status)) << status;
  const std::string id = status.ok() ? options.id : "";
  status = control.Stop(id).status();
  const absl::StatusOr<std::shared_ptr<const ExportPlan>> plan = control.Collect(id, {});
  EXPECT_TRUE(is_expected(status) && is_expected(plan.status())) << status << plan.status();
  if (dice.Below(8) != 0) control.Release(id).IgnoreError();
  // The plan outlives its session, and fails if its bytes change.
  EXPECT_TRUE(!plan.ok() || (*plan)->Write(0, 0, [](std::string_view) { return absl::OkStatus(); }).ok());
  return plan.ok();
}

TEST(ModelTest, RacingCallersAndThreadsThatComeAndGoGetOnlyTheDocumentedAnswers) {
  TestAgent agent;
  std::atomic<int> cycles = 0;
  const std::jthread application([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::thread([&] { agent.Annotate("work", 20); }).join();
  });
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int seed = 0; seed < 4; ++seed) {
    callers.emplace_back([&, seed] {
      for (Dice dice(seed); cycles < 200 * Scale() && !HasFailure();) cycles += Race(dice, agent.control) ? 1 : 0;
    });
  }
}

}  // namespace
}  // namespace fleetprof::agent
