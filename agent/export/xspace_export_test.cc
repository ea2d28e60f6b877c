#include "agent/export/xspace_export.h"

#include <atomic>
#include <cmath>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "gtest/gtest.h"
#include "proto/xplane.pb.h"
#include "trace/report_json.h"

namespace fleetprof::agent {
namespace {

namespace xp = tensorflow::profiler;

std::atomic<int64_t> now_ns = 1;

struct Event {
  std::string name;
  std::string line;
  int64_t start_ns;
  int64_t end_ns;
  std::map<std::string, std::string> stats;
};

std::string Spell(const xp::XPlane& plane, const xp::XStat& stat) {
  if (stat.has_ref_value()) return plane.stat_metadata().at(static_cast<int64_t>(stat.ref_value())).name();
  if (stat.has_int64_value()) return std::to_string(stat.int64_value());
  if (stat.has_uint64_value()) return std::to_string(stat.uint64_value()) + "u";
  return stat.has_double_value() ? std::to_string(stat.double_value()) : stat.str_value();
}

// Parses with Protobuf itself, and checks what XProf demands of every line.
std::vector<Event> Parse(const std::string& bytes) {
  xp::XSpace space;
  EXPECT_TRUE(space.ParseFromString(bytes));
  std::vector<Event> events;
  const xp::XPlane& plane = space.planes(0);
  std::set<uint32_t> line_ids;
  for (const xp::XLine& line : plane.lines()) {
    EXPECT_TRUE(line_ids.insert(line.id()).second);
    std::vector<int64_t> open_ends;
    int64_t last_start = 0;
    for (const xp::XEvent& raw : line.events()) {
      Event event{plane.event_metadata().at(raw.metadata_id()).name(), line.name(), raw.offset_ps() / 1000,
                  (raw.offset_ps() + raw.duration_ps()) / 1000};
      for (const xp::XStat& stat : raw.stats())
        event.stats[plane.stat_metadata().at(stat.metadata_id()).name()] = Spell(plane, stat);
      EXPECT_GE(event.start_ns, std::exchange(last_start, event.start_ns));
      while (!open_ends.empty() && open_ends.back() <= event.start_ns) open_ends.pop_back();
      EXPECT_TRUE(open_ends.empty() || event.end_ns <= open_ends.back())
          << event.name << " overlaps on " << line.name();
      open_ends.push_back(event.end_ns);
      events.push_back(std::move(event));
    }
  }
  return events;
}

std::string Bytes(const ExportPlan& plan, uint32_t part = 0, uint64_t offset = 0) {
  std::string bytes;
  EXPECT_TRUE(plan.Write(part, offset,
                         [&](std::string_view piece) {
                           bytes += piece;
                           return absl::OkStatus();
                         })
                  .ok());
  EXPECT_EQ(bytes.size(), plan.part_bytes(part) - offset);
  return bytes;
}

class ExportTest : public testing::Test {
 protected:
  using Stats = std::map<std::string, std::string>;

  Range Begin(std::string_view name, EventKind kind = EventKind::kScope, std::vector<fleetprof_arg> args = {},
              Role role = Role::kPlain) {
    now_ns += 10;
    return recorder_.Record({SourceId::kAnnotations, kind, role}, name, args);
  }
  Range BeginRole(std::string_view name, Role role) { return Begin(name, EventKind::kScope, {}, role); }
  void End(Range range) {
    now_ns += 10;
    recorder_.End(range);
  }

  absl::StatusOr<std::unique_ptr<ExportPlan>> Plan(const ExportOptions& options = {}, uint64_t memory = 16 << 20) {
    now_ns += 10;
    if (recording_ == nullptr) recording_ = std::make_unique<Recording>(std::move(window_), step_scope_);
    return PlanExport(*recording_, {}, report_, options, {memory});
  }

  std::map<std::string, Event> ByName() {
    std::map<std::string, Event> events;
    for (const Event& event : Parse(Bytes(**Plan()))) events[event.name] = event;
    return events;
  }

  // Every kind of event, ended in any order, under names that seldom repeat. Returns how many.
  size_t RecordAtRandom(size_t count) {
    std::mt19937 random(count);
    std::vector<Range> open;
    for (size_t i = 0; i < count; ++i) {
      const std::string name = "event " + std::to_string(random() % 20000);
      const auto kind =
          std::array{EventKind::kScope, EventKind::kAsync, EventKind::kInstant, EventKind::kCounter}[random() % 4];
      open.push_back(Begin(name, kind, {fleetprof_double("n", 1), fleetprof_string(name.c_str(), name.c_str())}));
      while (open.size() > random() % 40) {
        std::swap(open[random() % open.size()], open.back());
        End(open.back());
        open.pop_back();
      }
    }
    return count;
  }

  Recorder recorder_{Clock([] { return now_ns.load(); })};
  std::unique_ptr<Window> window_ = *recorder_.Open(Bit(SourceId::kAnnotations), 64 << 20);
  std::unique_ptr<Recording> recording_;
  std::string step_scope_;
  trace::CaptureReport report_{.identity = {.host = "gpu-7"}, .warnings = {"something was lost"}};
};

TEST_F(ExportTest, KeepsTimesNestingAndTypedArguments) {
  const Range outer = Begin("outer");
  End(Begin("inner", EventKind::kScope,
            {fleetprof_int("i", -3), fleetprof_uint("u", 4), fleetprof_double("d", 0.5), fleetprof_string("s", "x"),
             fleetprof_double("odd", NAN)}));
  End(outer);
  auto events = ByName();
  EXPECT_EQ(std::pair(events["outer"].start_ns, events["outer"].end_ns), std::pair(10L, 40L));
  EXPECT_EQ(std::pair(events["inner"].start_ns, events["inner"].end_ns), std::pair(20L, 30L));
  EXPECT_EQ(events["inner"].line, events["outer"].line);
  EXPECT_EQ(events["inner"].stats, (Stats{{"i", "-3"}, {"u", "4u"}, {"d", "0.500000"}, {"s", "x"}, {"odd", "nan"}}));
}

TEST_F(ExportTest, PlainScopesKeepTheirTimesAtEveryScale) {
  // Its events share our chunks, and its names take places that ours had in earlier ones.
  const std::unique_ptr<Window> other = *recorder_.Open(Bit(SourceId::kTorch), 64 << 20);
  const int64_t opened = now_ns;
  std::seed_seq seed{1};
  std::mt19937_64 random(seed);
  const auto pass_time = [&](size_t events) {
    const uint64_t most = uint64_t{1} << random() % (1 + events / 800);
    return now_ns += static_cast<int64_t>(1 + random() % most);
  };
  std::vector<Event> expected;
  std::vector<std::pair<size_t, Range>> open;
  while (expected.size() < 20'000 || !open.empty()) {
    if (!open.empty() && (random() % 2 == 0 || expected.size() >= 20'000)) {
      if (random() % 500 == 0) std::swap(open.front(), open.back());
      expected[open.back().first].end_ns = pass_time(expected.size()) - opened;
      recorder_.End(open.back().second);
      open.pop_back();
      continue;
    }
    const std::string name = std::to_string(100 + random() % 200);
    const Role role = name.back() < '5' ? Role::kOperator : Role::kPlain;
    if (random() % 20 == 0) recorder_.End(recorder_.Begin({SourceId::kTorch}, name));
    expected.push_back({.name = name, .start_ns = pass_time(expected.size()) - opened});
    open.emplace_back(expected.size() - 1, recorder_.Begin({SourceId::kAnnotations, EventKind::kScope, role}, name));
  }

  const std::string bytes = Bytes(**Plan());
  std::vector<Event> events = Parse(bytes);
  std::ranges::sort(events, {}, &Event::start_ns);
  ASSERT_EQ(events.size(), expected.size());
  for (size_t i = 0; i < events.size(); ++i) {
    ASSERT_EQ(std::tie(events[i].name, events[i].start_ns, events[i].end_ns),
              std::tie(expected[i].name, expected[i].start_ns, expected[i].end_ns));
    ASSERT_EQ(events[i].stats.contains("tf_op"), events[i].name.back() < '5');
  }
  xp::XSpace space;
  ASSERT_TRUE(space.ParseFromString(bytes));
  EXPECT_EQ(space.ByteSizeLong(), bytes.size()) << "some number is not in its shortest form";
}

TEST_F(ExportTest, APlainScopeDriftsWithTheClock) {
  now_ns += 1'000'000'000 - 10;
  End(Begin("second"));
  const Event event = Parse(Bytes(**Plan({.drift_ppb = 3000}))).front();
  EXPECT_NEAR(static_cast<double>(event.start_ns), 1'000'000'000 + 3000, 1);
}

TEST_F(ExportTest, CarriesTheReportAndItsWarnings) {
  xp::XSpace space;
  ASSERT_TRUE(space.ParseFromString(Bytes(**Plan())));
  EXPECT_EQ(space.hostnames(0), "gpu-7");
  EXPECT_EQ(space.warnings(0), "something was lost");
  EXPECT_EQ(*trace::ReportFromJsonText(space.planes(1).stats(3).str_value()), report_);
}

TEST_F(ExportTest, MovesAsideWhatCannotNest) {
  const Range first = Begin("first");
  const Range late = Begin("late");
  const Range request = Begin("request", EventKind::kAsync);
  End(first);
  End(late);
  End(request);
  auto events = ByName();
  EXPECT_EQ(events["late"].line, events["first"].line + " (async 1)");
  EXPECT_EQ(events["request"].line, events["first"].line + " (async 2)");
  EXPECT_EQ(events["late"].stats, (Stats{{"_a", "1"}}));
}

TEST_F(ExportTest, SpellsEachKindAsXprofDoes) {
  End(Begin("step", EventKind::kStep, {fleetprof_int("", 7)}));
  End(BeginRole("aten::mm", Role::kOperator));
  End(BeginRole("gloo:all_reduce", Role::kCollective));
  Begin("queue", EventKind::kCounter, {fleetprof_double("", 2)});
  Begin("out", EventKind::kFlowOut, {fleetprof_uint("", 9)});
  Begin("in", EventKind::kFlowIn, {fleetprof_uint("", 9)});
  Begin("cut off", EventKind::kStep, {fleetprof_int("", 8), fleetprof_int("group_id", 1)});
  auto events = ByName();
  EXPECT_EQ(events["step"].stats, (Stats{{"_r", "1"}, {"step_num", "7"}}));
  EXPECT_EQ(events["aten::mm"].stats, (Stats{{"tf_op", "aten.mm:mm"}}));
  EXPECT_EQ(events["gloo:all_reduce"].stats, (Stats{{"tf_op", "gloo.all_reduce:all_reduce"}, {"collective", "1"}}));
  EXPECT_EQ(events["queue"].line, "_counters_");
  EXPECT_EQ(events["out"].stats, (Stats{{"_pt", "0"}, {"_p", "9u"}}));
  EXPECT_EQ(events["in"].stats, (Stats{{"_ct", "0"}, {"_c", "9u"}}));
  EXPECT_EQ(events["cut off"].stats, (Stats{{"unfinished", "1"}, {"step_num", "8"}, {"group_id_", "1"}}));
}

TEST_F(ExportTest, AnInferredStepStaysOnTheLineOfItsOperators) {
  const Range whole = Begin("whole run");
  const Range iteration = Begin("iteration");
  const Range step = BeginRole("step", Role::kOptimizerStep);
  End(iteration);
  End(BeginRole("aten::mm", Role::kOperator));
  End(step);
  End(whole);
  auto events = ByName();
  EXPECT_EQ(events["step"].stats, (Stats{{"_r", "1"}, {"step_num", "0"}, {"inferred_from", "optimizer"}}));
  EXPECT_EQ(events["step"].line, events["aten::mm"].line);
  EXPECT_EQ(events["step"].line, events["whole run"].line);
  EXPECT_NE(events["step"].line, events["iteration"].line);
}

TEST_F(ExportTest, AChosenScopeOutranksOtherSteps) {
  step_scope_ = "decode";
  const Range step = Begin("step", EventKind::kStep, {fleetprof_int("", 7)});
  End(Begin("decode"));
  End(Begin("decode"));
  End(step);
  auto events = ByName();
  EXPECT_EQ(events["decode"].stats, (Stats{{"_r", "1"}, {"step_num", "1"}}));
  EXPECT_FALSE(events["step"].stats.contains("_r"));
}

TEST_F(ExportTest, TheLargestEventOfBadTextStillParses) {
  const std::string junk(1 << 16, '\xFF');
  Begin(junk, EventKind::kInstant, std::vector(20, fleetprof_string(junk.c_str(), junk.c_str())));
  Begin("", EventKind::kInstant);
  const std::vector<Event> events = Parse(Bytes(**Plan()));
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0].name.size(), 3 * kMaxNameBytes);
  EXPECT_EQ(events[0].stats.begin()->second.size(), 3 * kMaxValueBytes);
  EXPECT_EQ(events[1].name, "(no name)");
}

TEST_F(ExportTest, LittleMemoryChangesNoEvent) {
  const size_t count = RecordAtRandom(8000);
  const std::vector<Event> roomy = Parse(Bytes(**Plan()));
  const std::vector<Event> tight = Parse(Bytes(**Plan({}, 64 << 10)));
  ASSERT_EQ(roomy.size(), count);
  ASSERT_EQ(tight.size(), count);
  for (size_t i = 0; i < count; ++i) {
    ASSERT_EQ(std::tie(roomy[i].name, roomy[i].line, roomy[i].end_ns, roomy[i].stats),
              std::tie(tight[i].name, tight[i].line, tight[i].end_ns, tight[i].stats));
    ASSERT_EQ(tight[i].stats.at(tight[i].name), tight[i].name);
  }
}

TEST_F(ExportTest, ResumesAnywhereWithTheSameBytes) {
  RecordAtRandom(3000);
  std::thread([&] { RecordAtRandom(2000); }).join();
  const Range open = Begin("ends after the stop");
  const std::unique_ptr<ExportPlan> plan = *Plan({}, 256 << 10);
  const std::string whole = Bytes(*plan);
  End(open);
  for (uint64_t offset = 0; offset < whole.size(); offset += whole.size() / 23)
    ASSERT_TRUE(Bytes(*plan, 0, offset) == whole.substr(offset)) << offset;
  EXPECT_EQ(Bytes(*plan, 0, whole.size()), "");
  EXPECT_TRUE(absl::IsOutOfRange(plan->Write(0, whole.size() + 1, nullptr)));
  EXPECT_TRUE(absl::IsOutOfRange(plan->Write(1, 0, nullptr)));
}

TEST_F(ExportTest, StopsAtTheSinksFirstError) {
  RecordAtRandom(20000);
  int calls = 0;
  const absl::Status status = (*Plan())->Write(0, 0, [&](std::string_view) {
    ++calls;
    return absl::ResourceExhaustedError("disk full");
  });
  EXPECT_EQ(status.message(), "disk full");
  EXPECT_EQ(calls, 1);
}

TEST_F(ExportTest, PartsOpenAloneAndHoldEveryEventOnce) {
  const size_t count = RecordAtRandom(40000);
  const std::unique_ptr<ExportPlan> plan = *Plan({.max_part_bytes = 1 << 20});
  ASSERT_GT(plan->part_count(), 2);
  std::multiset<int64_t> starts;
  for (uint32_t part = 0; part < plan->part_count(); ++part) {
    EXPECT_LE(plan->part_bytes(part), 1 << 20);
    for (const Event& event : Parse(Bytes(*plan, part))) starts.insert(event.start_ns);
  }
  EXPECT_EQ(starts.size(), count);
  EXPECT_EQ(std::set(starts.begin(), starts.end()).size(), count);
}

TEST_F(ExportTest, PlacesTheTraceOnAnotherClock) {
  now_ns += 1'000'000'000 - 10;
  Begin("second", EventKind::kInstant);
  const int64_t start = window_->opened().unix_ns;
  const auto plan = Plan({.epoch_unix_ns = start - 500, .offset_ns = 70, .drift_ppb = 3000});
  EXPECT_NEAR(static_cast<double>(Parse(Bytes(**plan)).front().start_ns), 1'000'000'000 + 570 + 3000, 1);
  for (const ExportOptions& bad : std::vector<ExportOptions>{{.epoch_unix_ns = start + 1},
                                                             {.epoch_unix_ns = 1},
                                                             {.offset_ns = INT64_MIN},
                                                             {.offset_ns = INT64_MAX},
                                                             {.drift_ppb = NAN},
                                                             {.max_part_bytes = 5}}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Plan(bad).status()));
  }
}

TEST(FrameworkOpName, FitsXprofsPattern) {
  EXPECT_EQ(FrameworkOpName("autograd::engine::evaluate_function: AddBackward0"),
            "autograd.engine.evaluate_function.AddBackward0:AddBackward0");
  EXPECT_EQ(FrameworkOpName("aten::_softmax"), "aten._softmax:_softmax");
  EXPECT_EQ(FrameworkOpName("_my op#2d"), "op._my_op_2d:_my_op_2d");
  EXPECT_EQ(FrameworkOpName("lib::flashAttn"), "lib.flashAttn:flashattn");
  EXPECT_EQ(FrameworkOpName(""), "op.:_");
}

}  // namespace
}  // namespace fleetprof::agent
