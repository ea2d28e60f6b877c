#include "agent/sources/opencl/tracer.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <ctime>
#include <memory>
#include <mutex>
#include <set>

#include "agent/out_of_memory/survive.h"
#include "agent/sources/opencl/next.h"
#include "agent/sources/opencl/queues.h"

namespace fleetprof::opencl {
namespace {

// Work that was launched before the stop gets this long to finish.
constexpr uint64_t kGraceNs = 250'000'000;

// Never destroyed, since a driver's threads outlive the program's exit handlers.
struct State {
  const fleetprof_plugin_host* host = nullptr;  // Set before tracing first begins.
  std::atomic<bool> is_armed = false;
  std::atomic<bool> is_tracing = false;
  std::atomic<uint64_t> last_correlation = 0;

  std::mutex mutex;
  std::set<uint64_t> running;      // By correlation id. Only those of this capture.
  std::array<char, 256> bypass{};  // Ends with a null.
};

State& state = *new State;

struct Followed {
  Command command;
  uint64_t call_start;
  bool owns_event;
};

void EmitCall(const char* name, uint64_t start, uint64_t correlation) {
  static thread_local const auto thread = static_cast<uint64_t>(syscall(SYS_gettid));
  const fleetprof_device_record call = {.kind = FLEETPROF_RECORD_CALL,
                                        .name = name,
                                        .start = start,
                                        .end = Now(),
                                        .correlation = correlation,
                                        .queue = thread};
  state.host->emit(state.host, &call);
}

// On one of the driver's threads, or inside clSetEventCallback. A command that failed has no times, and is rejected.
void OnComplete(cl_event event, cl_int status, void* data) {
  const std::unique_ptr<Followed> followed(static_cast<Followed*>(data));
  fleetprof_device_record& record = followed->command.record;
  if (IsTracing()) {
    const auto time = [&](cl_profiling_info which) {
      return status == CL_COMPLETE ? Ask<cl_ulong>(next.clGetEventProfilingInfo, event, which) : 0;
    };
    // The device's clock is read during the call. Few drivers offer a better way to compare the two clocks.
    const uint64_t queued = time(CL_PROFILING_COMMAND_QUEUED);
    if (queued != 0) state.host->tie_clock(state.host, record.device, queued, followed->call_start);
    record.start = queued != 0 ? time(CL_PROFILING_COMMAND_START) : 0;
    record.end = time(CL_PROFILING_COMMAND_END);
    record.name = followed->command.name.c_str();
    state.host->emit(state.host, &record);
  }
  if (followed->owns_event) next.clReleaseEvent(event);
  const std::lock_guard lock(state.mutex);
  state.running.erase(record.correlation);
}

uint64_t CountRunning(uint64_t up_to) {
  const std::lock_guard lock(state.mutex);
  return std::distance(state.running.begin(), state.running.upper_bound(up_to));
}

int Start(fleetprof_plugin_call* call) {
  if (!state.is_armed.load()) {
    std::snprintf(call->message, sizeof call->message, "OpenCL's loader has not set up the layer");
    return FLEETPROF_PLUGIN_ABSENT;
  }
  state.is_tracing.store(true);
  return FLEETPROF_PLUGIN_OK;
}

int Flush(fleetprof_plugin_call* call) {
  const uint64_t last = state.last_correlation.load();
  for (const uint64_t until = Now() + kGraceNs; (call->unfinished = CountRunning(last)) > 0 && Now() < until;)
    usleep(1000);
  std::unique_lock lock(state.mutex);
  const auto bypass = state.bypass;
  lock.unlock();
  if (bypass.front() != '\0') state.host->note(state.host, bypass.data(), 1);
  if (agent::Survives([] { DescribeDevices(*state.host); })) return FLEETPROF_PLUGIN_OK;
  std::snprintf(call->message, sizeof call->message, "%s", agent::kOutOfMemory);
  return FLEETPROF_PLUGIN_FAILED;
}

void Stop() {
  state.is_tracing.store(false);
  const std::lock_guard lock(state.mutex);
  state.running.clear();
}

}  // namespace

// Acquire: the host was set before.
bool IsTracing() { return state.is_tracing.load(std::memory_order_acquire); }

uint64_t Now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

void RecordCall(const char* name, uint64_t start) { EmitCall(name, start, 0); }

void Follow(const char* call, uint64_t start, cl_command_queue queue, cl_event event, bool is_ours, Command command) {
  const uint64_t correlation = state.last_correlation.fetch_add(1) + 1;
  EmitCall(call, start, correlation);
  const QueueFacts facts = FactsOf(queue);
  command.record.correlation = correlation;
  command.record.device = facts.device;
  command.record.queue = facts.number;
  if (facts.gives_times) {
    auto followed = std::make_unique<Followed>(std::move(command), start, is_ours);
    {
      const std::lock_guard lock(state.mutex);
      state.running.insert(state.running.end(), correlation);
    }
    if (next.clSetEventCallback(event, CL_COMPLETE, OnComplete, followed.get()) == CL_SUCCESS) {
      std::ignore = followed.release();
      return;
    }
    const std::lock_guard lock(state.mutex);
    state.running.erase(correlation);
  }
  if (is_ours) next.clReleaseEvent(event);
  state.host->count_loss(state.host, FLEETPROF_LOSS_REJECTED, 1);
  state.host->note(state.host, "Some commands could not be timed: their queue has no profiling, or no callbacks.", 0);
}

void Drop(cl_event ours) {
  if (ours != nullptr) next.clReleaseEvent(ours);
  state.host->count_loss(state.host, FLEETPROF_LOSS_DROPPED, 1);
}

void NoteBypass(std::initializer_list<std::string_view> words) {
  const std::lock_guard lock(state.mutex);
  if (state.bypass.front() != '\0') return;
  size_t size = 0;
  for (const std::string_view word : words) size += word.copy(&state.bypass[size], state.bypass.size() - 1 - size);
}

void Arm() {
  pthread_atfork([] { state.mutex.lock(); }, [] { state.mutex.unlock(); },
                 [] {
                   state.is_tracing.store(false);
                   state.mutex.unlock();
                 });
  state.is_armed.store(true);
}

}  // namespace fleetprof::opencl

const fleetprof_plugin* fleetprof_open_plugin(const fleetprof_plugin_host* host) {
  namespace opencl = fleetprof::opencl;
  static constexpr fleetprof_plugin kPlugin = {FLEETPROF_PLUGIN_VERSION,
                                               sizeof kPlugin,
                                               "a layer in OpenCL's loader",
                                               opencl::Start,
                                               opencl::Flush,
                                               opencl::Stop};
  opencl::state.host = host;
  return &kPlugin;
}
