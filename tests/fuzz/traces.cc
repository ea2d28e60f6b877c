#include "tests/fuzz/traces.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/fuzz/target.h"
#include "trace/index/digest.h"
#include "trace/index/writer.h"
#include "trace/model/process_builder.h"
#include "trace/read/read.h"
#include "trace/utf8.h"

namespace fleetprof::fuzz {
namespace {

std::string Training() {
  std::string events;
  for (int step = 1; step <= 3; ++step) {
    absl::SubstituteAndAppend(&events, R"(
{"ph":"X","cat":"user_annotation","name":"ProfilerStep#$0","pid":7,"tid":7,"ts":$000,"dur":9$0},
{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":7,"tid":7,"ts":$005.5,"dur":20,"args":{"Input Dims":[[2,$0]]}},
{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":7,"tid":7,"ts":$010,"dur":5,"args":{"correlation":$0}},
{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":3,"ts":$020,"dur":30,"args":{"correlation":$0,"device":0}},
{"ph":"X","cat":"user_annotation","name":"gloo:all_reduce","pid":7,"tid":7,"ts":$060,"dur":$05},)",
                              step);
  }
  return absl::StrCat(R"({"schemaVersion":1,"baseTimeNanoseconds":1700000000000000000,"host_name":"gpu-7",
"distributedInfo":{"rank":2},"deviceProperties":[{"id":0,"name":"NVIDIA A100"}],"WARNING":["lost 5"],"traceEvents":[)",
                      events, R"(
{"ph":"X","cat":"gpu_memcpy","name":"Memcpy HtoD","pid":0,"tid":4,"ts":130,"dur":8,"args":{"bytes":64}},
{"ph":"X","cat":"kernel","name":"ncclKernel_AllReduce","pid":0,"tid":4,"ts":240,"dur":40},
{"ph":"X","cat":"cuda_runtime","name":"cudaStreamSynchronize","pid":7,"tid":7,"ts":330,"dur":22},
{"ph":"C","name":"queue","pid":7,"ts":110,"args":{"depth":4}},{"ph":"C","name":"queue","pid":7,"ts":210,"args":{"depth":6}}]})");
}

constexpr char kPhases[] = R"([{"ph":"M","name":"process_name","pid":"web","args":{"name":"caf\u00e9 \ud83d\ude00"}},
{"ph":"M","name":"thread_name","pid":1,"tid":2,"args":{"name":"main"}},
{"ph":"B","name":"a","pid":1,"tid":2,"ts":1,"args":{"x":[1.5,null,{"y":true}],"z":18446744073709551615}},
{"ph":"B","name":"$f.py:3 g","pid":1,"tid":2,"ts":"2"},{"ph":"E","pid":1,"tid":2,"ts":3e0,"args":{"x":NaN}},
{"ph":"b","cat":"net","id":"0x1","name":"get","pid":1,"ts":1},{"ph":"e","cat":"net","id":"0x1","name":"get","pid":1,"ts":5},
{"ph":"s","id":9,"pid":1,"tid":2,"ts":2},{"ph":"f","id":9,"bp":"e","pid":1,"tid":3,"ts":7},
{"ph":"X","name":"b","pid":1,"tid":3,"ts":6,"dur":2,"args":{"_r":1,"step_num":4}},
{"ph":"i","s":"g","name":"tick","pid":"web","tid":"io 1","ts":9},{"ph":"O","ts":4},{},)";

constexpr char kOurs[] = R"({"traceEvents":[
{"ph":"M","name":"fleetprof_process","pid":1,"args":{"version":1,"process":0,"warnings":["w"],
"report":{"version":1,"identity":{"host":"h","pid":1,"rank":0,"labels":{"a":"b"}},"start_unix_ns":1000,"stop_unix_ns":9000000000,
"stop_reason":"duration","sources":[{"name":"torch","state":"recorded","delivered":2,"dropped":3,"overwritten":4,"rejected":5}],
"steps":{"origin":"api","count":1,"min_ns":5,"mean_ns":6,"max_ns":7},
"triggers":[{"kind":"slow","rule":"r>1s","name":"r","thread_id":1,"start_unix_ns":2000,"end_unix_ns":8000000000,"limit_ns":1,"median_ns":2,"from_unix_ns":3,"until_unix_ns":4}]},
"threads":{"since_unix_ns":1000,"looks":[{"unix_ns":9000000000,"after_stop_ns":1,"process_cpu_ns":2,"gil_is_held":true,
"throttling":{"cores":1.5,"periods":9,"throttled_periods":8,"throttled_ns":7000000000},
"stacks":[{"frames":[{"function":"f","file":"f.py","line":3}]}],
"threads":[{"id":1,"name":"main","wait":"mutex","holder":2,"cpu_ns":1,"total_cpu_ns":2,"still_ns":8000000000,"stack":0},
{"id":2,"wait":"mutex","holder":1,"still_ns":8000000000}]}]}}},
{"ph":"M","name":"fleetprof_process","pid":2,"args":{"process":0,"device":1,"name":"X","vendor":"Y"}},
{"ph":"M","name":"fleetprof_track","pid":1,"tid":2,"args":{"kind":"async","id":5}},
{"ph":"X","name":"r","pid":1,"tid":1,"ts":2,"dur":8000000,"args":{"unfinished":1,"inferred_from":"module"}},
{"ph":"X","name":"w","pid":1,"tid":2,"ts":3,"dur":4},
{"ph":"X","name":"k","pid":2,"tid":1,"ts":5,"dur":6,"args":{"fleetprof_kind":"kernel","fleetprof_op":"o"}}]})";

bool Holds(const trace::Process& process, trace::EventRef event) {
  return event.track < process.tracks.size() && event.index < process.tracks[event.track].size();
}

void CheckTrack(const trace::Symbols& symbols, const trace::Process& process, const trace::Track& track) {
  FUZZ_CHECK(track.size() > 0 && track.duration.size() == track.size() && track.label.size() == track.size());
  FUZZ_CHECK(trace::IsUtf8(track.name), track.name);
  FUZZ_CHECK(!track.device || process.devices.contains(*track.device));
  for (uint32_t i = 0; i < track.size(); ++i) {
    FUZZ_CHECK(std::abs(track.start[i]) <= trace::kMaxTime);
    FUZZ_CHECK(track.duration[i] >= 0 && track.duration[i] <= trace::kMaxTime);
    FUZZ_CHECK(i == 0 || track.start[i - 1] <= track.start[i]);
    FUZZ_CHECK(track.label[i] < symbols.label_count());
    const uint32_t parent = track.parent.GetOr(i, trace::kNoEvent);
    FUZZ_CHECK(parent == trace::kNoEvent || (parent < i && track.end(parent) >= track.end(i)));
    FUZZ_CHECK(!track.launch.GetOr(i) || Holds(process, track.launch[i]));
  }
}

std::string Written(const trace::Trace& trace, absl::Status (*write)(const trace::Trace&, trace::DraftFile&)) {
  trace::DraftFile file;
  MustSucceed(file.Open(Scratch() / "draft"));
  MustSucceed(write(trace, file));
  return ReadFile(file.OpenablePath());
}

}  // namespace

std::vector<std::string> SampleTraces() { return {Training(), kPhases, kOurs}; }

absl::Status ReadAndCheck(std::string_view bytes, trace::Trace& trace) {
  const std::filesystem::path file = WriteScratch("trace", bytes);
  absl::Status read = trace::ReadTrace({{file}}, {.args = true, .shapes = true}, trace);
  if (!read.ok()) {
    MustNameACause(read);
    FUZZ_CHECK(read.message().starts_with("cannot read " + file.native()) && trace.processes.empty(), read.message());
  }
  for (const trace::Process& process : trace.processes) {
    FUZZ_CHECK(process.begin <= process.end && trace::IsUtf8(process.Name()));
    for (const std::string& warning : process.warnings) FUZZ_CHECK(trace::IsUtf8(warning), warning);
    for (const trace::Track& track : process.tracks) CheckTrack(trace.symbols, process, track);
    for (const trace::Flow& flow : process.flows) FUZZ_CHECK(Holds(process, flow.from) && Holds(process, flow.to));
  }
  // `summary` reads without the arguments, by a shorter way.
  trace::Trace bare;
  const absl::Status read_bare = trace::ReadTrace({{file}}, {}, bare);
  FUZZ_CHECK(!read.ok() || (read_bare.ok() && EventCount(bare) == EventCount(trace)), read_bare.message());
  return read;
}

uint64_t EventCount(const trace::Trace& trace) {
  uint64_t count = 0;
  for (const trace::Process& process : trace.processes) count += process.event_count();
  return count;
}

std::string IndexOf(const trace::Trace& trace) { return Written(trace, trace::lod::WriteIndex); }

std::string DigestOf(const trace::Trace& trace) { return Written(trace, trace::lod::WriteDigest); }

}  // namespace fleetprof::fuzz
