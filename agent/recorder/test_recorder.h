// For tests: a recorder on a clock that the test moves, and a recording's events as plain values.
#ifndef FLEETPROF_AGENT_RECORDER_TEST_RECORDER_H_
#define FLEETPROF_AGENT_RECORDER_TEST_RECORDER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "agent/recorder/recorder.h"
#include "agent/recorder/recording.h"
#include "gtest/gtest.h"

namespace fleetprof::agent {

using ArgValue = std::variant<int64_t, uint64_t, double, std::string>;

// Times count from the opening of the window.
struct SeenEvent {
  std::string name;
  int64_t start = 0;
  int64_t end = 0;
  bool unfinished = false;
  bool truncated = false;
  std::vector<std::pair<std::string, ArgValue>> args;

  bool operator==(const SeenEvent&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const SeenEvent& event) {
    return out << event.name.substr(0, 40) << " " << event.start << ".." << event.end
               << (event.unfinished ? " unfinished" : "") << (event.truncated ? " truncated" : "") << " with "
               << event.args.size() << " arguments";
  }
};

inline ArgValue ValueOf(const fleetprof_arg& arg) {
  if (arg.type == FLEETPROF_INT) return arg.value.i;
  if (arg.type == FLEETPROF_UINT) return arg.value.u;
  if (arg.type == FLEETPROF_DOUBLE) return arg.value.d;
  return std::string(arg.value.s, arg.size);
}

inline std::vector<SeenEvent> EventsOf(const Recording& recording) {
  const uint64_t opened = recording.snapshot().opened.ticks;
  std::vector<SeenEvent> events;
  for (const Segment& segment : recording.segments()) {
    recording.ForEachEvent(segment, [&](const RecordedEvent& event) {
      events.push_back({std::string(event.name()), static_cast<int64_t>(event.start_ticks - opened),
                        static_cast<int64_t>(event.end_ticks - opened), event.unfinished, event.truncated()});
      event.ForEachArg([&](size_t key_word, const fleetprof_arg& arg) {
        events.back().args.emplace_back(chunk::NameText(segment.chunk + key_word * 8), ValueOf(arg));
      });
    });
  }
  return events;
}

class RecorderFixture : public ::testing::Test {
 protected:
  static constexpr EventClass kScope = {};
  static constexpr EventClass kInstant = {.kind = EventKind::kInstant};
  static constexpr EventClass kOperator = {SourceId::kTorch, EventKind::kScope, Role::kOperator};
  static constexpr SourceSet kUsualSources = Bit(SourceId::kAnnotations) | Bit(SourceId::kTorch);
  static constexpr uint64_t kRoomy = 64 << 20;

  explicit RecorderFixture(Clock clock = Clock([] { return now_.load(); })) : recorder_(clock) {}

  static void Advance(int64_t ticks) { now_ += ticks; }
  static uint64_t Now() { return now_; }

  std::unique_ptr<Window> Open(uint64_t bytes = kRoomy, SourceSet sources = kUsualSources) {
    return recorder_.Open(sources, bytes).value();
  }

  void Scope(std::string_view name, int64_t length = 1, EventClass type = kScope) {
    const Range range = recorder_.Begin(type, name);
    Advance(length);
    recorder_.End(range);
  }

  Recorder recorder_;

 private:
  static inline std::atomic<int64_t> now_ = 1'000'000;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RECORDER_TEST_RECORDER_H_
