// What one thread records, on a fake clock.
#include "agent/recorder/recorder.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <thread>

#include "agent/recorder/test_recorder.h"
#include "gmock/gmock.h"

namespace fleetprof::agent {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

using EventTest = RecorderFixture;
using BudgetTest = RecorderFixture;
using WindowTest = RecorderFixture;
using StepTest = RecorderFixture;

constexpr SourceId kAnnotations = SourceId::kAnnotations;

size_t ResidentPages(const std::vector<Snapshot::Chunk>& chunks) {
  size_t resident = 0;
  for (const Snapshot::Chunk& held : chunks) {
    std::array<unsigned char, chunk::kBytes / 4096> pages{};
    EXPECT_EQ(mincore(held.memory, chunk::kBytes, pages.data()), 0);
    resident += std::ranges::count_if(pages, [](unsigned char page) { return (page & 1) != 0; });
  }
  return resident;
}

TEST_F(EventTest, ParentsComeBeforeTheirChildren) {
  auto window = Open();
  Advance(5);
  const Range outer = recorder_.Begin(kScope, "outer");
  Scope("inner", 10);
  recorder_.Record(kInstant, "moment", {});
  Scope("inner", 20);
  recorder_.End(outer);
  EXPECT_THAT(EventsOf(Recording(std::move(window), "")),
              ElementsAre(SeenEvent{"outer", 5, 35}, SeenEvent{"inner", 5, 15}, SeenEvent{"moment", 15, 15},
                          SeenEvent{"inner", 15, 35}));
}

TEST_F(EventTest, NothingIsRecordedWithoutAWindowThatWantsTheSource) {
  EXPECT_EQ(recorder_.Begin(kScope, "early").opaque_record, nullptr);
  auto window = Open(kRoomy, Bit(SourceId::kTorch));
  EXPECT_TRUE(recorder_.Wants(SourceId::kTorch));
  EXPECT_FALSE(recorder_.Wants(kAnnotations));
  Scope("same name");
  EXPECT_FALSE(window->has_events());
  Scope("same name", 1, kOperator);
  Scope("same name");
  EXPECT_TRUE(window->has_events());
  const Recording recording(std::move(window), "");
  EXPECT_FALSE(recorder_.Wants(SourceId::kTorch));
  EXPECT_EQ(recorder_.Begin(kOperator, "same name").opaque_record, nullptr);
  EXPECT_THAT(EventsOf(recording), ElementsAre(SeenEvent{"same name", 1, 2}));
  EXPECT_EQ(recording.counts(kAnnotations).seen(), 0);
}

TEST_F(EventTest, ArgumentsKeepTheirTypesAndAreCopied) {
  auto window = Open();
  std::string text("a\0\xff", 3);
  const std::array args = {fleetprof_int("int", INT64_MIN),        fleetprof_int(nullptr, 1),
                           fleetprof_uint("uint", UINT64_MAX),     fleetprof_string_n("text", text.data(), text.size()),
                           fleetprof_double("double", -0.25),      fleetprof_string("null", nullptr),
                           fleetprof_string_n("sized", nullptr, 9)};
  recorder_.Record(kInstant, "", args);
  text = "xyz";
  const SeenEvent event = EventsOf(Recording(std::move(window), "")).at(0);
  EXPECT_FALSE(event.truncated);
  EXPECT_THAT(event.args,
              ElementsAre(Pair("int", ArgValue(INT64_MIN)), Pair("uint", ArgValue(UINT64_MAX)),
                          Pair("text", ArgValue(std::string("a\0\xff", 3))), Pair("double", ArgValue(-0.25)),
                          Pair("null", ArgValue("")), Pair("sized", ArgValue(""))));
}

TEST_F(EventTest, NamesAreKnownByEveryByteAndNotByAddress) {
  auto window = Open();
  std::vector<std::string> wanted;
  std::string name;
  name.reserve(64);
  for (int round = 0; round < 3; ++round) {
    for (size_t size = 1; size <= 64; ++size) {
      for (size_t odd = 0; odd < size; ++odd) {
        name.assign(size, 'a');
        name[odd] = 'b';
        Scope(name);
        wanted.push_back(name);
      }
    }
  }
  std::vector<std::string> names;
  for (const SeenEvent& event : EventsOf(Recording(std::move(window), ""))) names.push_back(event.name);
  EXPECT_EQ(names, wanted);
}

TEST_F(EventTest, WhatExceedsALimitIsCutAndCounted) {
  const std::string name(kMaxNameBytes, 'n'), key(kMaxKeyBytes, 'k'), value(kMaxValueBytes, 'v');
  const std::string long_key = key + "!", long_value = value + "!";
  std::vector<fleetprof_arg> args(kMaxArgs, fleetprof_string(key.c_str(), value.c_str()));
  auto window = Open();
  recorder_.Record(kInstant, name, args);
  recorder_.Record(kInstant, name + "!", args);
  for (const fleetprof_arg& last :
       {fleetprof_string(long_key.c_str(), value.c_str()), fleetprof_string(key.c_str(), long_value.c_str())}) {
    std::vector<fleetprof_arg> changed = args;
    changed.back() = last;
    recorder_.Record(kInstant, name, changed);
  }
  args.push_back(fleetprof_int("one too many", 1));
  recorder_.Record(kInstant, name, args);
  args.front().type = 99;
  args.back() = args[1];
  recorder_.Record(kInstant, name, args);

  const Recording recording(std::move(window), "");
  const SeenEvent whole{.name = name, .args = {kMaxArgs, {key, value}}};
  SeenEvent cut = whole;
  cut.truncated = true;
  EXPECT_THAT(EventsOf(recording), ElementsAre(whole, cut, cut, cut, cut, cut));
  EXPECT_EQ(recording.counts(kAnnotations).truncated, 5);
}

TEST_F(EventTest, ALongNameIsCutAlsoWhenItsBeginningIsKnown) {
  const std::string name(kMaxNameBytes, 'n');
  auto window = Open();
  Scope(name);
  Scope(name + std::string(1 << 20, '!'));
  EXPECT_THAT(EventsOf(Recording(std::move(window), "")),
              ElementsAre(SeenEvent{name, 0, 1}, SeenEvent{name, 1, 2, false, true}));
}

TEST_F(EventTest, EventsOfEverySizeSurviveTheEndsOfChunks) {
  auto window = Open();
  std::vector<SeenEvent> wanted;
  for (int64_t i = 0; i < 5000; ++i) {
    const std::string name(i % 301, 'n'), key(i % 127, 'k'), value(i % 1021, 'v');
    recorder_.Record(kInstant, name, std::array{fleetprof_string(key.c_str(), value.c_str()), fleetprof_int("i", i)});
    wanted.push_back({.name = name, .start = i, .end = i, .args = {{key, value}, {"i", i}}});
    Advance(1);
  }
  EXPECT_EQ(EventsOf(Recording(std::move(window), "")), wanted);
}

TEST_F(EventTest, ChunksFilledWithinOneTickKeepTheirOrder) {
  auto window = Open();
  for (int i = 0; i < 20'000; ++i) recorder_.Record(kInstant, "moment", std::array{fleetprof_int("i", i)});
  int64_t wanted = 0;
  for (const SeenEvent& event : EventsOf(Recording(std::move(window), ""))) {
    ASSERT_THAT(event.args, ElementsAre(Pair("i", ArgValue(wanted++))));
  }
  EXPECT_EQ(wanted, 20'000);
}

TEST_F(EventTest, OnlyTheFirstEndCounts) {
  auto window = Open();
  const Range range = recorder_.Begin(kScope, "once");
  for (int end = 0; end < 2; ++end) {
    Advance(3);
    recorder_.End(range);
  }
  recorder_.End({});
  EXPECT_THAT(EventsOf(Recording(std::move(window), "")), ElementsAre(SeenEvent{"once", 0, 3}));
}

TEST_F(EventTest, AnOpenRangeIsUnfinishedOnEveryReading) {
  // A coarse clock may show the same time at the stop and at the range's end.
  for (const int64_t delay : {7, 0}) {
    auto window = Open();
    const Range range = recorder_.Begin(kScope, "open");
    Advance(10);
    const Recording recording(std::move(window), "");
    EXPECT_EQ(recording.counts(kAnnotations).unfinished, 1);
    EXPECT_THAT(EventsOf(recording), ElementsAre(SeenEvent{"open", 0, 10, true}));
    Advance(delay);
    recorder_.End(range);
    EXPECT_THAT(EventsOf(recording), ElementsAre(SeenEvent{"open", 0, 10, true})) << "ended " << delay << " later";
  }
}

TEST_F(EventTest, ALateEndLeavesTheChunksNextUserAlone) {
  auto first = Open();
  const Range stale = recorder_.Begin(kScope, "stale");
  first.reset();
  Advance(1);
  std::unique_ptr<Window> second;
  // The thread has to let go of the first chunk before that comes round again.
  Range fresh{};
  for (int attempt = 0; attempt < 100 && fresh.opaque_record != stale.opaque_record; ++attempt) {
    second = Open();
    fresh = recorder_.Begin(kScope, "fresh");
    if (fresh.opaque_record != stale.opaque_record) second.reset();
  }
  ASSERT_EQ(fresh.opaque_record, stale.opaque_record);
  Advance(1);
  recorder_.End(stale);
  Advance(1);
  recorder_.End(fresh);
  EXPECT_THAT(EventsOf(Recording(std::move(second), "")), ElementsAre(SeenEvent{"fresh", 0, 2}));
}

TEST_F(EventTest, TimesAreRightAfterDaysOfSilence) {
  constexpr int64_t kDays = int64_t{1} << 49;
  auto window = Open();
  Scope("tick", kDays);
  Scope("tick");
  EXPECT_THAT(EventsOf(Recording(std::move(window), "")),
              ElementsAre(SeenEvent{"tick", 0, kDays}, SeenEvent{"tick", kDays, kDays + 1}));
}

TEST_F(EventTest, TheApplicationKeepsItsErrno) {
  const auto window = Open();
  errno = EDOM;
  for (int i = 0; i < 50'000; ++i) Scope("work");
  EXPECT_EQ(errno, EDOM);
}

TEST_F(BudgetTest, AFullWindowKeepsItsFirstEventsAndCountsTheRest) {
  constexpr uint64_t kBudget = 1 << 20;
  constexpr int64_t kEvents = 100'000;
  auto window = Open(kBudget);
  const Range outer = recorder_.Begin(kOperator, "outer");
  for (int64_t i = 0; i < kEvents; ++i) Scope("work");
  for (int i = 0; i < 7; ++i) Scope("operator", 1, kOperator);
  recorder_.End(outer);

  const Recording recording(std::move(window), "");
  const trace::EventCounts& counts = recording.counts(kAnnotations);
  EXPECT_EQ(recording.used_bytes(), kBudget);
  EXPECT_GT(counts.delivered, kBudget / 17);
  EXPECT_EQ(counts.dropped, kEvents - counts.delivered);
  EXPECT_EQ(recording.counts(SourceId::kTorch), (trace::EventCounts{.delivered = 1, .dropped = 7}));
  const std::vector<SeenEvent> events = EventsOf(recording);
  ASSERT_EQ(events.size(), counts.delivered + 1);
  EXPECT_EQ(events.front(), (SeenEvent{"outer", 0, kEvents + 7}));
  EXPECT_EQ(events.back().end, counts.delivered);
}

TEST_F(BudgetTest, ASourcesOwnLossesBelongToTheWindowsThatAreOpen) {
  recorder_.Count(kAnnotations, Loss::kRejected);
  for (int round = 0; round < 2; ++round) {
    auto window = Open();
    recorder_.Count(kAnnotations, Loss::kRejected, 2);
    recorder_.Count(kAnnotations, Loss::kDropped, 3);
    EXPECT_EQ(Recording(std::move(window), "").counts(kAnnotations), (trace::EventCounts{.dropped = 3, .rejected = 2}));
  }
}

TEST_F(BudgetTest, PagesGoBackWithTheLastWindowThatKeepsThem) {
  auto first = Open();
  auto second = Open();
  const Range late = recorder_.Begin(kScope, "late");
  for (int i = 0; i < 100'000; ++i) Scope("work");
  const std::vector<Snapshot::Chunk> chunks = first->Close().chunks;
  const size_t resident = ResidentPages(chunks);
  EXPECT_GE(resident, 100'000 * 16 / 4096);
  first.reset();
  EXPECT_EQ(ResidentPages(chunks), resident);
  second.reset();
  EXPECT_EQ(ResidentPages(chunks), 0);
  recorder_.End(late);
}

TEST_F(BudgetTest, EveryWindowGetsItsWholeBudget) {
  for (int round = 0; round < 20; ++round) {
    auto window = Open(4 * chunk::kBytes);
    for (int i = 0; i < 10'000; ++i) Scope("work");
    EXPECT_EQ(Recording(std::move(window), "").used_bytes(), 4 * chunk::kBytes);
  }
}

TEST_F(WindowTest, OverlappingWindowsEachSeeTheirOwnTimeAndSources) {
  auto background = Open();
  Scope("before");
  auto session = Open(kRoomy, Bit(kAnnotations));
  Scope("during");
  Scope("operator", 1, kOperator);
  const Range across = recorder_.Begin(kScope, "across");
  Advance(1);
  const Recording inner(std::move(session), "");
  Scope("after");
  recorder_.End(across);

  EXPECT_THAT(EventsOf(Recording(std::move(background), "")),
              ElementsAre(SeenEvent{"before", 0, 1}, SeenEvent{"during", 1, 2}, SeenEvent{"operator", 2, 3},
                          SeenEvent{"across", 3, 5}, SeenEvent{"after", 4, 5}));
  EXPECT_THAT(EventsOf(inner), ElementsAre(SeenEvent{"during", 0, 1}, SeenEvent{"across", 2, 3, true}));
}

TEST_F(WindowTest, AFullWindowCostsAnotherNothing) {
  auto small = Open(chunk::kBytes);
  auto large = Open();
  for (int i = 0; i < 10'000; ++i) Scope("work");
  Advance(int64_t{1} << 49);  // Makes the next event start over in a new chunk.
  Scope("work");
  const Recording full(std::move(small), "");
  EXPECT_EQ(full.used_bytes(), chunk::kBytes);
  EXPECT_EQ(full.counts(kAnnotations).seen(), 10'001);
  EXPECT_EQ(Recording(std::move(large), "").counts(kAnnotations), trace::EventCounts{.delivered = 10'001});
}

TEST_F(WindowTest, ARangeEndsAfterAnyNumberOfWindowsClosedOverIt) {
  std::vector<std::unique_ptr<Window>> windows;
  windows.reserve(8);
  for (int i = 0; i < 8; ++i) windows.push_back(Open(1 << 20));
  EXPECT_TRUE(absl::IsResourceExhausted(recorder_.Open(kUsualSources, 1 << 20).status()));
  const Range range = recorder_.Begin(kScope, "long");
  for (int i = 1; i < 8; ++i) {
    Advance(1);
    EXPECT_THAT(EventsOf(Recording(std::move(windows[i]), "")), ElementsAre(SeenEvent{"long", 0, i, true}));
  }
  Advance(1);
  recorder_.End(range);
  EXPECT_THAT(EventsOf(Recording(std::move(windows[0]), "")), ElementsAre(SeenEvent{"long", 0, 8}));
  EXPECT_TRUE(recorder_.Open(kUsualSources, 1 << 20).ok());
}

TEST_F(WindowTest, AnEarlierStopLeavesOutWhatCameAfter) {
  auto window = Open();
  Scope("whole", 10);
  const uint64_t stop = Now() + 5;
  Scope("cut", 10);
  Scope("after", 10);
  const Recording recording(std::move(window), "", stop);
  EXPECT_THAT(EventsOf(recording), ElementsAre(SeenEvent{"whole", 0, 10}, SeenEvent{"cut", 10, 15, true}));
  EXPECT_EQ(recording.counts(kAnnotations), (trace::EventCounts{.delivered = 2, .unfinished = 1}));
  EXPECT_EQ(recording.stop_unix_ns() - recording.start_unix_ns(), 15);
}

TEST_F(WindowTest, AForkedChildStartsAfreshAndLeavesItsParentAlone) {
  auto window = Open();
  const Range inherited = recorder_.Begin(kScope, "parent");
  const pid_t child = fork();
  if (child == 0) {
    recorder_.ResetAfterFork();
    const bool idle = !recorder_.Wants(kAnnotations);
    auto own = Open();
    Scope("child");
    recorder_.End(inherited);
    _exit(idle && EventsOf(Recording(std::move(own), "")) == std::vector{SeenEvent{"child", 0, 1}} ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  Advance(9);
  recorder_.End(inherited);
  EXPECT_THAT(EventsOf(Recording(std::move(window), "")), ElementsAre(SeenEvent{"parent", 0, 9}));
}

constexpr EventClass kApiStep = {.kind = EventKind::kStep};
constexpr EventClass kModuleStep = {SourceId::kTorch, EventKind::kScope, Role::kModuleStep};
constexpr EventClass kOptimizerStep = {SourceId::kTorch, EventKind::kAsync, Role::kOptimizerStep};

TEST_F(StepTest, TheReportCoversFinishedStepsOfTheBestOrigin) {
  const auto steps_with = [&](const std::vector<EventClass>& types, const std::string& step_scope) {
    auto window = Open();
    for (const int64_t length : {10, 60, 20}) {
      Scope("decode", length + 1);
      for (const EventClass type : types) Scope("step", length, type);
    }
    for (const EventClass type : types) recorder_.Begin(type, "step");
    return Recording(std::move(window), step_scope).steps();
  };
  EXPECT_EQ(steps_with({}, ""), trace::StepReport());
  EXPECT_EQ(steps_with({kModuleStep}, ""), (trace::StepReport{"module", 3, 10, 30, 60}));
  EXPECT_EQ(steps_with({kOptimizerStep, kModuleStep}, "").origin, "optimizer");
  EXPECT_EQ(steps_with({kOptimizerStep, kApiStep}, "").origin, "api");
  EXPECT_EQ(steps_with({kApiStep}, "decode"), (trace::StepReport{"scope", 3, 11, 31, 61}));
  EXPECT_EQ(steps_with({kApiStep}, "absent").origin, "api");
}

TEST_F(StepTest, InferredStepsAreNumberedByTimeAcrossThreads) {
  auto window = Open();
  Scope("0", 1, kModuleStep);
  std::jthread([&] { Scope("1", 1, kModuleStep); }).join();
  Scope("2", 1, kModuleStep);
  const Recording recording(std::move(window), "");
  ASSERT_EQ(recording.steps().count, 3);
  for (const Segment& segment : recording.segments()) {
    recording.ForEachEvent(segment, [&](const RecordedEvent& step) {
      EXPECT_EQ(std::to_string(recording.StepNumber(step).value()), step.name());
    });
  }
}

TEST_F(StepTest, VeryManyInferredStepsAreNumberedByChunk) {
  auto window = Open();
  for (int i = 0; i < 5000; ++i) Scope("forward", 1, kModuleStep);
  const Recording recording(std::move(window), "");
  ASSERT_GT(recording.segments().size(), 2);
  uint64_t before = 0;
  for (const Segment& segment : recording.segments()) {
    EXPECT_EQ(segment.first_step, before);
    before += segment.events;
  }
}

TEST_F(StepTest, TheCounterStopsAtTheLastWantedWholeStep) {
  const auto background = Open();
  const Range begun_earlier = recorder_.Begin(kApiStep, "step");
  Advance(1);
  recorder_.steps().Arm(2, "", Now());
  auto window = Open();
  recorder_.End(begun_earlier);
  Scope("step", 10, kApiStep);
  for (int i = 0; i < 3; ++i) Scope("forward", 1, kModuleStep);
  EXPECT_EQ(recorder_.steps().Reached(), std::nullopt);
  Scope("step", 10, kApiStep);
  const uint64_t second_end = Now();
  Scope("step", 10, kApiStep);
  ASSERT_EQ(recorder_.steps().Reached(), second_end);
  EXPECT_EQ(Recording(std::move(window), "", second_end).steps().count, 2);
}

TEST_F(StepTest, AChosenScopeIsTheOnlyStepThatCounts) {
  recorder_.steps().Arm(1, "decode", Now());
  auto window = Open();
  Scope("step", 1, kApiStep);
  recorder_.Record(kInstant, "decode", {});
  EXPECT_EQ(recorder_.steps().Reached(), std::nullopt);
  Scope("decode");
  EXPECT_EQ(recorder_.steps().Reached(), Now());

  window.reset();
  recorder_.steps().Arm(0, "", Now());
  window = Open();
  Scope("step", 1, kApiStep);
  EXPECT_EQ(recorder_.steps().Reached(), std::nullopt);
}

}  // namespace
}  // namespace fleetprof::agent
