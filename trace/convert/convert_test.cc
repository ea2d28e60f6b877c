// Seeded property tests: what is written reads back the same, and no damage to a file harms its reader.
#include "trace/convert/convert.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <random>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "trace/analysis/profile.h"
#include "trace/analysis/summary.h"
#include "trace/model/process_builder.h"
#include "trace/read/read.h"
#include "trace/test_folder.h"

namespace fleetprof::trace {
namespace {

namespace fs = std::filesystem;

class RandomTrace {
 public:
  RandomTrace(uint64_t seed, int processes, int events) : random_(seed) {
    for (int rank = 0; rank < processes; ++rank) AddProcess(rank, events);
  }
  Trace trace;

 private:
  int64_t Below(uint64_t limit) { return static_cast<int64_t>(random_() % limit); }

  StringId Name() {
    using namespace std::string_view_literals;
    constexpr std::array kNames = {"aten::mm"sv,   ""sv,          "quote\" \\ \n"sv,  "é€😀"sv,
                                   "zero\0byte"sv, "gloo:send"sv, "ProfilerStep#3"sv, "$f"sv,
                                   "ncclKernel"sv, "a#b=1#"sv};
    return trace.symbols.Intern(kNames[Below(kNames.size())]);
  }

  ArgsId Args() {
    const std::array<Arg, 3> args = {{{trace.symbols.Intern("x int"), Arg::kInt, random_()},
                                      {trace.symbols.Intern("x text"), Arg::kString, Name()},
                                      {trace.symbols.Intern("x double"), Arg::kDouble,
                                       std::bit_cast<uint64_t>(static_cast<double>(Below(99)) / 7)}}};
    return trace.symbols.AddArgs(std::span(args).first(Below(4)));
  }

  void AddProcess(int rank, int events) {
    ProcessBuilder builder(&trace.symbols);
    builder.process().identity = {.host = "node", .pid = 7, .rank = rank};
    builder.process().epoch_unix_ns = 1'767'000'000'000'000'000 + Below(1'000'000);
    constexpr std::array kTracks = {TrackKind::kThread, TrackKind::kThread,  TrackKind::kAsync,   TrackKind::kStream,
                                    TrackKind::kStream, TrackKind::kMarkers, TrackKind::kCounters};
    for (const TrackKind kind : kTracks) {
      builder.AddTrack(
          {kind, Below(3) - 1, "track", kind == TrackKind::kStream ? std::optional(Below(2)) : std::nullopt});
    }
    for (int i = 0; i < events; ++i) {
      const auto track = static_cast<uint32_t>(Below(kTracks.size()));
      // Few distinct times, so that events often touch, tie and overlap.
      Event event = {.start = 333 * Below(40) - 999, .duration = 333 * Below(12), .args = Args()};
      Label label = {.name = Name(),
                     .kind = static_cast<Kind>(Below(static_cast<int>(Kind::kKernel))),
                     .unfinished = Below(20) == 0};
      if (kTracks[track] == TrackKind::kStream)
        label.kind = static_cast<Kind>(static_cast<int>(Kind::kKernel) + Below(4));
      if (kTracks[track] == TrackKind::kMarkers) label.kind = Kind::kMarker;
      label.instant = event.duration == 0 && Below(2) == 0;
      if (label.kind == Kind::kRuntime) event.id = i + 1;
      if (label.kind == Kind::kStep || IsDeviceWork(label.kind)) event.id = 1 + Below(events);
      if (kTracks[track] == TrackKind::kCounters) {
        label = {.name = trace.symbols.Intern("counter"), .kind = Kind::kCounter};
        event = {.start = event.start, .id = std::bit_cast<uint64_t>(static_cast<double>(Below(9)) / 3)};
      }
      event.label = trace.symbols.Intern(label);
      builder.Add(track, event);
    }
    trace.processes.push_back(*std::move(builder).Finish());
  }

  std::mt19937_64 random_;
};

// All that must survive of every event, in an order that no format affects.
std::vector<std::string> Facts(const Trace& trace) {
  std::vector<std::string> facts;
  for (const Process& process : trace.processes) {
    for (const Track& track : process.tracks) {
      for (uint32_t i = 0; i < track.size(); ++i) {
        const Label& label = trace.symbols.label(track.label[i]);
        std::string& fact =
            facts.emplace_back(absl::StrCat(TrackKindName(track.kind), " ", KindName(label.kind), " ",
                                            process.epoch_unix_ns + track.start[i], "+", track.duration[i]));
        // A merged XSpace puts the rank before a counter's name.
        label.kind == Kind::kCounter ? absl::StrAppend(&fact, " ", track.counter_value(i))
                                     : absl::StrAppend(&fact, " ", trace.symbols.text(label.name));
        absl::StrAppend(&fact, label.instant ? " instant" : "", label.unfinished ? " unfinished" : "");
        if (label.kind == Kind::kStep) absl::StrAppend(&fact, " step ", track.step_number(i).value_or(-1));
        if (const EventRef launch = track.launch.GetOr(i))
          absl::StrAppend(&fact, " launched ",
                          process.epoch_unix_ns + process.tracks[launch.track].start[launch.index]);
        std::vector<Arg> args;
        trace.symbols.ReadArgs(track.args.GetOr(i), args);
        for (const Arg& arg : args) {
          if (!trace.symbols.text(arg.key).starts_with("x ")) continue;
          absl::StrAppend(
              &fact, " ", trace.symbols.text(arg.key), "=",
              arg.type == Arg::kString ? std::string(trace.symbols.text(arg.bits)) : absl::StrCat(arg.bits));
        }
      }
    }
  }
  std::ranges::sort(facts);
  return facts;
}

class ConvertTest : public testing::Test {
 protected:
  fs::path Write(const Trace& trace, std::string_view ending) {
    fs::path path = folder_.path() / absl::StrCat("trace", ending);
    EXPECT_EQ(Convert(trace, path, {.replace = true}).status(), absl::OkStatus());
    return path;
  }
  Trace WriteAndRead(const Trace& trace, std::string_view ending) {
    Trace read;
    EXPECT_EQ(ReadTrace({{Write(trace, ending)}}, {.args = true}, read), absl::OkStatus());
    return read;
  }
  absl::Status ReadBytes(std::string_view bytes, Trace& trace,
                         const ReadOptions& options = {.args = true, .shapes = true}) {
    const fs::path path = folder_.path() / "damaged";
    fs::remove(path);
    std::ofstream(path, std::ios::binary) << bytes;
    return ReadTrace({{path}}, options, trace);
  }

  TestFolder folder_;
};

constexpr std::array<std::string_view, 4> kEndings = {".xplane.pb", ".json", ".json.gz", ".json.zst"};

TEST_F(ConvertTest, EveryEventSurvivesAnyTwoConversions) {
  for (int seed = 0; seed < 64; ++seed) {
    SCOPED_TRACE(seed);
    const RandomTrace original(seed, 1 + seed % 3, 5 * seed);
    const Trace once = WriteAndRead(original.trace, kEndings[seed % 4]);
    ASSERT_EQ(Facts(once), Facts(original.trace));
    ASSERT_EQ(Facts(WriteAndRead(once, kEndings[seed / 4 % 4])), Facts(original.trace));
  }
}

TEST_F(ConvertTest, ItemsThatStraddleTheReadersWindowSurvive) {
  const RandomTrace original(1, 1, 40'000);
  for (const std::string_view ending : kEndings)
    EXPECT_TRUE(Facts(WriteAndRead(original.trace, ending)) == Facts(original.trace)) << ending;
}

TEST_F(ConvertTest, FlowsAndTheReportSurvive) {
  Trace trace;
  ProcessBuilder builder(&trace.symbols);
  const CaptureReport report = {.identity = {.host = "node", .pid = 3, .labels = {{"role", "decode"}}},
                                .session_id = "s"};
  builder.process().report = report;
  builder.process().clock_offset_ns = -3'000'000'000;
  for (const uint32_t track : {0, 1}) {
    builder.AddTrack({.id = track + 1});
    builder.Add(track, {.start = 100 * track, .duration = 50, .label = trace.symbols.Intern(Label{})});
    builder.AddFlowEnd(
        {.key = 9, .time = 100 * track + 20, .track = track, .role = track == 0 ? FlowEnd::kSource : FlowEnd::kTarget});
  }
  trace.processes.push_back(*std::move(builder).Finish());
  for (const std::string_view ending : {".xplane.pb", ".json", ".xplane.pb"}) {
    trace = WriteAndRead(trace, ending);
    const Process& process = trace.processes.at(0);
    EXPECT_EQ(process.report, report);
    EXPECT_EQ(process.clock_offset_ns, -3'000'000'000);
    ASSERT_EQ(process.flows.size(), 1);
    EXPECT_EQ(process.tracks[process.flows[0].from.track].start[0], 0);
    EXPECT_EQ(process.tracks[process.flows[0].to.track].start[0], 100);
  }
}

TEST_F(ConvertTest, ArgumentsWhoseKeysXPlaneReservesAreKeptUnderOthers) {
  Trace trace;
  ASSERT_EQ(ReadBytes(R"([{"ph":"X","ts":1,"dur":1,"args":{"group_id":7,"correlation_id":"req-1"}}])", trace),
            absl::OkStatus());
  const Trace read = WriteAndRead(trace, ".xplane.pb");
  std::vector<Arg> args;
  read.symbols.ReadArgs(read.processes.at(0).tracks.at(0).args.GetOr(0), args);
  ASSERT_EQ(args.size(), 2);
  EXPECT_EQ(read.symbols.text(args[0].key), "arg.group_id");
  EXPECT_EQ(args[0].bits, 7);
  EXPECT_EQ(read.symbols.text(args[1].bits), "req-1");
}

TEST_F(ConvertTest, AProcessThatLostEveryEventSaysSoInEachFormat) {
  Trace trace = RandomTrace(5, 2, 0).trace;
  trace.processes[1].report = CaptureReport{.sources = {{.name = "torch", .counts = {.delivered = 9}}}};
  for (const std::string_view ending : {".xplane.pb", ".pftrace"})
    EXPECT_NE(Contents(Write(trace, ending)).find("its files lack 9 recorded events"), std::string::npos) << ending;
}

TEST_F(ConvertTest, EveryProcessOfAFileThatIsCutSaysSo) {
  const std::string bytes = Contents(Write(RandomTrace(6, 2, 200).trace, ".json"));
  Trace trace;
  ASSERT_EQ(ReadBytes(bytes.substr(0, bytes.size() * 3 / 4), trace), absl::OkStatus());
  ASSERT_EQ(trace.processes.size(), 2);
  for (const Process& process : trace.processes) EXPECT_NE(process.warnings.at(0).find("cut short"), std::string::npos);
}

TEST_F(ConvertTest, ALongerPieceOfAFileNeverGivesLess) {
  const RandomTrace original(2, 1, 12);
  for (const std::string_view ending : {".xplane.pb", ".json", ".json.gz"}) {
    const std::string bytes = Contents(Write(original.trace, ending));
    std::optional<uint64_t> most;
    for (size_t size = 1; size <= bytes.size(); ++size) {
      Trace trace;
      const absl::Status read = ReadBytes(bytes.substr(0, size), trace);
      ASSERT_TRUE(read.ok() || !most) << ending << " cut at " << size << ": " << read;
      if (!read.ok()) continue;
      const Process& process = trace.processes.at(0);
      ASSERT_GE(process.event_count(), most.value_or(0));
      most = process.event_count();
      // An XSpace that ends between two planes is a valid one.
      if (ending != ".xplane.pb" && most < 12) {
        ASSERT_FALSE(process.warnings.empty()) << ending << " cut at " << size;
      }
    }
    EXPECT_EQ(most, 12);
  }
}

TEST_F(ConvertTest, ADamagedFileGivesAnErrorThatNamesItOrATraceThatCanBeAnalysed) {
  std::mt19937_64 random(3);
  for (const std::string_view ending : {".xplane.pb", ".json"}) {
    const std::string bytes = Contents(Write(RandomTrace(3, 2, 40).trace, ending));
    for (int round = 0; round < 1500; ++round) {
      std::string damaged = bytes;
      for (int i = 0; i <= round % 3; ++i)
        damaged[random() % bytes.size()] =
            round % 2 == 0 ? static_cast<char>(random()) : bytes[random() % bytes.size()];
      Trace trace;
      const absl::Status read = ReadBytes(damaged, trace);
      ASSERT_TRUE(read.ok() || read.message().find("damaged: ") != std::string_view::npos) << read;
      for (const Process& process : trace.processes) {
        ASSERT_EQ(MakeProfile(trace.symbols, process).duration, process.end - process.begin);
        for (const DeviceTime& device : Summarize(trace.symbols, process).devices) {
          ASSERT_EQ(std::accumulate(device.idle_by_reason.begin(), device.idle_by_reason.end(), int64_t{0}),
                    device.idle);
          const auto& in_steps = device.idle_in_steps_by_reason;
          ASSERT_EQ(std::accumulate(in_steps.begin(), in_steps.end(), int64_t{0}), device.idle_in_steps);
        }
      }
    }
  }
}

TEST_F(ConvertTest, MoreEventsThanFitAreRefused) {
  for (const std::string_view ending : {".xplane.pb", ".json"}) {
    const std::string bytes = Contents(Write(RandomTrace(4, 1, 100).trace, ending));
    Trace trace;
    EXPECT_EQ(ReadBytes(bytes, trace, {.max_events = 100}), absl::OkStatus());
    EXPECT_TRUE(absl::IsResourceExhausted(ReadBytes(bytes, trace, {.max_events = 99})));
  }
}

}  // namespace
}  // namespace fleetprof::trace
