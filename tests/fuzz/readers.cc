// The targets `xspace` and `json`: an input is a trace's file. What is read goes on to the analyses or to a writer.

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "nlohmann/json.hpp"
#include "tests/fuzz/target.h"
#include "tests/fuzz/traces.h"
#include "trace/analysis/delays_json.h"
#include "trace/analysis/diff.h"
#include "trace/analysis/results_json.h"
#include "trace/analysis/stragglers.h"
#include "trace/convert/convert.h"
#include "trace/index/digest.h"
#include "trace/index/index.h"
#include "trace/model/wire.h"
#include "trace/xplane_names.h"

namespace fleetprof::fuzz {
namespace {

namespace wire = trace::wire;
namespace xplane = trace::xplane;

absl::StatusOr<std::string> Converted(const trace::Trace& trace, std::string_view name) {
  absl::Status status = trace::Convert(trace, Scratch() / name, {.replace = true}).status();
  if (!status.ok()) return status;
  return ReadFile(Scratch() / name);
}

void CheckConversion(const trace::Trace& trace, std::string_view name) {
  const absl::StatusOr<std::string> bytes = Converted(trace, name);
  if (!bytes.ok()) return MustNameACause(bytes.status());
  if (name.ends_with(".pftrace")) {
    wire::Reader packets(*bytes);
    while (packets.Next()) FUZZ_CHECK(packets.Is(1, wire::kBytes));
    return FUZZ_CHECK(packets.ok());
  }
  FUZZ_CHECK(!name.ends_with(".json") || nlohmann::json::accept(*bytes), *bytes);
  trace::Trace again;
  // Processes that are merged may together be longer than one may be.
  if (const absl::Status read = ReadAndCheck(*bytes, again); !read.ok())
    return FUZZ_CHECK(absl::IsOutOfRange(read), read.message());
  FUZZ_CHECK(EventCount(again) == EventCount(trace), absl::StrCat(EventCount(again), " of ", EventCount(trace)));
}

void CheckIndex(const trace::Trace& trace) {
  const absl::StatusOr<trace::lod::Index> index = trace::lod::Index::Open(WriteScratch("index", IndexOf(trace)));
  MustSucceed(index.status());
  uint64_t events = 0;
  for (const trace::lod::TrackRecord& track : index->tracks())
    events += track.style == trace::lod::TrackStyle::kSteps ? 0 : track.events;
  FUZZ_CHECK(events == EventCount(trace));
}

void CheckAnalyses(const trace::Trace& trace) {
  const absl::StatusOr<trace::lod::Digest> digest = trace::lod::Digest::Open(WriteScratch("digest", DigestOf(trace)));
  MustSucceed(digest.status());
  const absl::StatusOr<std::vector<trace::lod::Brief>> briefs = digest->Briefs();
  FUZZ_CHECK(briefs.ok() && briefs->size() == trace.processes.size());
  for (const trace::lod::Brief& brief : *briefs)
    FUZZ_CHECK(nlohmann::json::accept(brief.summary_json), brief.summary_json);
  const auto check = [](const auto& result) {
    result.ok() ? FUZZ_CHECK(nlohmann::json::accept(ToJsonText(*result))) : MustNameACause(result.status());
  };
  const std::vector<trace::Profile> profiles = digest->Profiles(/*by_shape=*/true).value();
  check(trace::FindStragglers(profiles));
  check(trace::Compare(std::span(profiles).first(1), profiles));
  const std::vector<trace::Stalls> stalls = digest->AllStalls().value();
  FUZZ_CHECK(nlohmann::json::accept(ToJsonText(trace::ExplainDelays(stalls), stalls)));
}

// The reader admits a window of 2 GiB, which zstd reserves and touches only as data comes. libFuzzer counts it all.
bool HasLargeZstdWindow(std::string_view input) {
  for (size_t at = 0; (at = input.find("\x28\xB5\x2F\xFD", at)) != std::string_view::npos && at + 5 < input.size();
       ++at) {
    const auto flags = static_cast<uint8_t>(input[at + 4]), window = static_cast<uint8_t>(input[at + 5]);
    const bool is_as_large_as_content = (flags & 0x20) != 0;
    if (is_as_large_as_content ? flags >= 0x80 : 10 + (window >> 3) > 24) return true;
  }
  return false;
}

bool Run(std::string_view input) {
  if (HasLargeZstdWindow(input)) return false;
  trace::Trace trace;
  if (!ReadAndCheck(input, trace).ok()) return false;
  // Each costs more than the reading, so an input gets one of them. Ranks are there to be compared.
  const size_t use = trace.processes.size() > 2 && input.size() % 5 != 0 ? 1 : input.size() % 6;
  if (use == 0) CheckIndex(trace);
  if (use == 1 || use == 2) CheckAnalyses(trace);
  if (use >= 3) CheckConversion(trace, std::array{"out.json", "out.xplane.pb", "out.pftrace"}[use - 3]);
  return true;
}

std::string SeedAs(std::string_view json, std::string_view name) {
  trace::Trace trace;
  MustSucceed(ReadAndCheck(json, trace));
  return Converted(trace, name).value();
}

std::string Number(int field, uint64_t value) {
  std::string out;
  return wire::PutNumber(out, field, value), out;
}

std::string Bytes(int field, std::string_view bytes) {
  std::string out;
  return wire::PutBytes(out, field, bytes), out;
}

// What other profilers write, and our converter does not.
std::string ForeignPlane(std::string_view plane, std::string_view line) {
  std::string names, stats;
  uint64_t id = 0;
  for (const std::string_view stat : {xplane::kHloOp, xplane::kSourceOp, xplane::kShapes, xplane::kProducerId,
                                      xplane::kConsumerId, xplane::kClockOffset, xplane::kProfileStartTime}) {
    ++id;
    names += Bytes(5, Number(1, id) + Bytes(2, Bytes(2, stat)));
    const std::array values = {Number(7, 2), Bytes(5, "dot"), Bytes(6, "\x01\xFF"), Number(3, 9), Number(4, 9)};
    stats += Bytes(id <= values.size() ? 4 : 6, Number(1, id) + values[std::min(id, values.size()) - 1]);
  }
  names += Bytes(4, Number(1, 1) + Bytes(2, Bytes(2, "scope/op:MatMul") + Bytes(4, "MatMul")));
  const std::string events = Bytes(4, Number(1, 1) + Number(2, 1500) + Number(3, 9000) + stats) +
                             Bytes(4, Number(1, 2) + Number(2, 2000)) + Bytes(4, Number(1, 1) + Number(5, 3));
  return Bytes(1,
               Bytes(2, plane) + Bytes(3, Number(1, 4) + Number(3, 1000) + Bytes(11, line) + events) + names + stats);
}

std::vector<std::string> XSpaceSeeds() {
  std::vector<std::string> seeds;
  for (const std::string& json : SampleTraces()) seeds.push_back(SeedAs(json, "seed.xplane.pb"));
  seeds.push_back(ForeignPlane(xplane::kHostPlane, "main") + Bytes(3, "a warning") + Bytes(4, "host"));
  seeds.push_back(ForeignPlane("/device:TPU:0", xplane::kTpuOpsLine) + ForeignPlane("/device:GPU:1", "Stream #4"));
  return seeds;
}

// The last rank is slower than the others, and once stalls for so long that their triggers fire.
std::string Ranks(bool with_collectives) {
  std::string json = "[";
  for (int rank = 0; rank < 3; ++rank) {
    absl::SubstituteAndAppend(&json, R"({"ph":"M","name":"fleetprof_process","pid":$0,"args":{"process":$0,"report":{
"version":1,"identity":{"rank":$0},"triggers":[{"kind":"slow","name":"s","start_unix_ns":400000000,"end_unix_ns":900000000,
"limit_ns":200000000,"median_ns":100000000}]}}},)",
                              rank);
    const auto add = [&](std::string_view name, int start_ms, int ms) {
      absl::SubstituteAndAppend(&json, R"({"ph":"X","name":"$0","pid":$1,"ts":$2,"dur":$3},)", name, rank,
                                1000 * start_ms, 1000 * ms);
    };
    for (int step = 0; step < 5; ++step) {
      const int length = step == 4 ? 500 : 100, work = rank == 2 ? length - 10 : 40;
      add(absl::StrCat("ProfilerStep#", step), 100 * step, with_collectives ? length : work);
      add("mm", 100 * step, work);
      if (with_collectives) add("gloo:all_reduce", 100 * step + work, length - work);
    }
  }
  return json;
}

std::vector<std::string> JsonSeeds() {
  std::vector<std::string> seeds = SampleTraces();
  seeds.insert(seeds.end(), {Ranks(true), Ranks(false)});
  constexpr std::string_view kShort = R"([{"ph":"X","name":"a","ts":1,"dur":2}])";
  seeds.push_back(SeedAs(kShort, "seed.json.gz"));
  seeds.push_back(SeedAs(kShort, "seed.json.zst"));
  std::string& utf16 = seeds.emplace_back("\xFF\xFE");
  for (const char c : kShort) utf16 += {c, '\0'};
  return seeds;
}

}  // namespace

const Target kXSpace = {"xspace", Spelling::kProtobuf, XSpaceSeeds, Run};
const Target kJson = {"json", Spelling::kText, JsonSeeds, Run};

}  // namespace fleetprof::fuzz
