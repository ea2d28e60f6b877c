// Fills CUPTI buffers through the agent's own callbacks, then decodes and encodes them. Takes the path of NVIDIA's
// library and a number of records, and prints the figures that cupti.py names.

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "agent/export/xspace_export.h"
#include "agent/sources/cupti/buffers.h"
#include "agent/sources/cupti/decoder.h"
#include "tests/cuda/records.h"

namespace fleetprof::agent {
namespace {

constexpr uint64_t kKernelNames = 200;

double CpuNanos() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

double PeakBytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024;
}

// Half are launches and half their kernels, on four streams, 10 ns apart. Returns the time of the two callbacks.
double Fill(uint64_t records, const std::vector<std::string>& names) {
  const auto origin = static_cast<uint64_t>(UnixNanos());
  const auto thread = static_cast<uint64_t>(syscall(SYS_gettid));
  uint8_t* buffer = nullptr;
  size_t size = 0;
  size_t used = 0;
  size_t unused = 0;
  std::vector<int64_t> exchanges;
  for (uint64_t index = 0; index < records; ++index) {
    const uint64_t launch = index / 2;
    const bool is_call = index % 2 == 0;
    const std::string record = standin::Encode({.kind = is_call ? StandInWork::kRuntimeCall : StandInWork::kKernel,
                                                .name = names[launch % kKernelNames].c_str(),
                                                .start = origin + 10 * index,
                                                .end = origin + 10 * index + 8,
                                                .correlation = launch + 1,
                                                .stream = is_call ? thread : launch % 4,
                                                .code = 211,
                                                .registers = 32,
                                                .grid = {launch % 600, 1, 1},
                                                .block = {128, 1, 1}});
    if (used + record.size() > size) {
      const int64_t before = MonotonicNanos();
      if (buffer != nullptr) cupti::Buffers::Complete(nullptr, 0, buffer, size, std::exchange(used, 0));
      cupti::Buffers::Request(&buffer, &size, &unused);
      exchanges.push_back(MonotonicNanos() - before);
    }
    if (buffer == nullptr) std::abort();
    used += record.copy(reinterpret_cast<char*>(buffer) + used, record.size());
  }
  cupti::Buffers::Complete(nullptr, 0, buffer, size, used);
  std::ranges::sort(exchanges);
  return static_cast<double>(exchanges[exchanges.size() / 2]);
}

int Run(void* real, uint64_t records) {
  cupti::Library library{.version = CUPTI_API_VERSION};
  library.next_record = reinterpret_cast<decltype(library.next_record)>(dlsym(real, "cuptiActivityGetNextRecord"));
  library.callback_name = reinterpret_cast<decltype(library.callback_name)>(dlsym(real, "cuptiGetCallbackName"));
  Recorder recorder(Clock::Best());
  const cupti::Buffers buffers(recorder, library);
  std::vector<std::string> names(kKernelNames);
  for (size_t i = 0; i < names.size(); ++i) names[i] = "kernel_" + std::to_string(i) + std::string(150, 'x');
  const std::unique_ptr<DeviceDecoder> decoder = cupti::MakeDecoder(library, true);
  ClockTrack& track = decoder->clocks.emplace_back();
  const auto sample = [&] {
    track.Add(ClockTrack::Read(recorder.clock(), [] { return static_cast<uint64_t>(UnixNanos()); }), MonotonicNanos());
  };

  std::unique_ptr<Window> window = *recorder.Open(Bit(SourceId::kCupti), 300 * records);
  std::thread pages([&] { recorder.KeepAhead(); });
  sample();
  const double callbacks = Fill(records, names);
  sample();
  recorder.StopKeepingAhead();
  pages.join();

  const double peak_before = PeakBytes();
  const double started = CpuNanos();
  const Recording recording(std::move(window), "");
  const Activity activity = DecodeActivity(recording, SourceId::kCupti, *decoder, [] {});
  const trace::CaptureReport report;
  const absl::Status written =
      (*PlanExport(recording, {&activity, 1}, report, {}, {}))->Write(0, 0, [](std::string_view) {
        return absl::OkStatus();
      });
  const double exported = CpuNanos();
  uint64_t walked = 0;
  for (const Snapshot::Buffer& buffer : recording.snapshot().buffers)
    walked += cupti::CountRecords(library, buffer.bytes, false);
  const auto count = static_cast<double>(records);
  std::printf("%f %f %f %f\n", callbacks, (CpuNanos() - exported) / count, (exported - started) / count,
              (PeakBytes() - peak_before) / count);
  return written.ok() && walked == records && activity.counts.delivered == records ? 0 : 1;
}

}  // namespace
}  // namespace fleetprof::agent

int main(int argc, char** argv) {
  uint64_t records = 0;
  void* const real = argc == 3 && absl::SimpleAtoi(argv[2], &records) ? dlopen(argv[1], RTLD_NOW) : nullptr;
  return real != nullptr ? fleetprof::agent::Run(real, records) : 2;
}
