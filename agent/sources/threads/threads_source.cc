#include "agent/sources/threads/threads_source.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <new>

#include "absl/strings/str_cat.h"
#include "agent/recorder/clock.h"
#include "agent/session/cgroup.h"
#include "agent/sources/threads/cpu_history.h"
#include "agent/sources/threads/python_stacks.h"
#include "agent/sources/threads/tasks.h"
#include "trace/thread_verdict.h"

namespace fleetprof::agent::threads {
namespace {

using trace::ThreadsLook;
using trace::ThreadState;

constexpr int64_t kReadingIntervalNs = 250'000'000;
// With thousands of threads the readings come less often, so that they take this part of a processor at most.
constexpr int64_t kReadingCostDivisor = 500;
constexpr size_t kMostThreads = 4096;
constexpr size_t kLooksKept = 3;

// Running Python code gives up the GIL within 5 ms, but native code need not.
constexpr std::chrono::milliseconds kGilPatience(500);

// As the threads stand now, with times that count from the start of each.
ThreadsLook LookAtThreads(const CpuReading& reading) {
  ThreadsLook look{
      .unix_ns = reading.unix_ns, .process_cpu_ns = reading.process_cpu_ns, .throttling = reading.throttling};
  std::vector<CpuReading::Thread> threads = reading.threads;
  std::ranges::stable_sort(threads, std::greater(), [main = getpid()](const CpuReading::Thread& thread) {
    return std::pair(thread.id == main, thread.still_since_ns);
  });
  for (const CpuReading::Thread& thread : threads) {
    if (look.threads.size() == kMostThreads) {
      ++look.threads_left_out;
      continue;
    }
    std::optional<ThreadState> state = ReadThread(thread.id);
    if (!state || state->name.starts_with("fleetprof-")) continue;
    state->total_cpu_ns = thread.cpu_ns;
    // One that waits for a processor is starved, and not still.
    if (state->wait != trace::Wait::kNone) state->still_ns = reading.monotonic_ns - thread.still_since_ns;
    look.threads.push_back(*std::move(state));
  }
  std::ranges::sort(look.threads, {}, &ThreadState::id);
  return look;
}

void AddStacks(PythonThreads python, ThreadsLook& look) {
  look.gil_is_held = python.gil_is_held;
  look.stacks = std::move(python.stacks);
  look.stacks_left_out = python.left_out;
  for (PythonThreads::Thread& thread : python.threads) {
    // Python knows no id of a thread that it did not start, and some versions keep the parent's after a fork.
    const pid_t own = ThreadIdOf(thread.pthread);
    const int64_t id = own > 0 ? own : thread.id;
    const auto state = std::ranges::lower_bound(look.threads, id, {}, &ThreadState::id);
    if (state == look.threads.end() || state->id != id) continue;
    state->stack = thread.stack;
    if (!thread.name.empty()) state->name = std::move(thread.name);
  }
}

void CountFrom(const CpuReading& before, ThreadsLook& look) {
  const auto subtract = [](int64_t& value, int64_t earlier) { value = std::max<int64_t>(value - earlier, 0); };
  subtract(look.process_cpu_ns, before.process_cpu_ns);
  if (!before.throttling) look.throttling.reset();
  if (look.throttling) {
    subtract(look.throttling->periods, before.throttling->periods);
    subtract(look.throttling->throttled_periods, before.throttling->throttled_periods);
    subtract(look.throttling->throttled_ns, before.throttling->throttled_ns);
  }
  for (ThreadState& thread : look.threads) {
    thread.cpu_ns = thread.total_cpu_ns;
    if (const CpuReading::Thread* const earlier = before.Find(thread.id)) subtract(thread.cpu_ns, earlier->cpu_ns);
  }
}

// The client then fetches the trace, even if it is empty and its peers' are not.
void WarnOfHang(const trace::ThreadsReport& threads, trace::CaptureReport& report) {
  const ThreadsLook& look = threads.looks.back();
  if (look.gil_is_held) {
    report.warnings.push_back(absl::StrCat(trace::kHangWarning, "Python's GIL was not let go within ",
                                           kGilPatience.count(), " ms, so there are no Python stacks."));
  }
  if (report.delivered() > 0) return;
  const bool has_operators = std::ranges::any_of(report.sources, [](const trace::SourceReport& source) {
    return source.name == "torch" && source.state == trace::SourceState::kRecorded;
  });
  const trace::ThreadContext context{.span_ns = look.unix_ns - threads.since_unix_ns,
                                     .silent_ns = has_operators ? report.stop_unix_ns - report.start_unix_ns : 0};
  for (const ThreadState& thread : look.threads) {
    if (Judge(look, thread, context) != trace::ThreadVerdict::kStuck) continue;
    const std::string place = DescribePlace(look, thread);
    report.warnings.push_back(absl::StrCat(trace::kHangWarning, DescribeThread(thread), " is ",
                                           DescribeWait(look, thread), place.empty() ? "" : " ", place,
                                           ". `fleetprof summary` shows every thread."));
    return;
  }
}

class ThreadsSource final : public Source {
 public:
  explicit ThreadsSource(ForkGate& fork_gate) : python_(fork_gate) {}

  Availability Probe() override { return CountThreads() > 0 ? Availability{true, ""} : Availability{false, kNoProc}; }

  absl::Status Attach(const SourceOptions& /*options*/) override {
    const std::lock_guard lock(state_.mutex);
    if (MonotonicNanos() >= state_.next_reading_ns) TakeReading();
    return state_.history.readings().back().threads.empty() ? absl::FailedPreconditionError(kNoProc) : absl::OkStatus();
  }

  void Detach() override {
    const std::lock_guard lock(state_.mutex);
    state_.history = {};
    state_.looks = {};
    state_.next_reading_ns = 0;
  }

  void Sample() override {
    const std::lock_guard one_at_a_time(state_.sampling);
    // First, since to ask for the GIL changes what the threads wait for.
    ThreadsLook look = Look();
    AddStacks(python_.Read(kGilPatience), look);
    const std::lock_guard lock(state_.mutex);
    state_.looks.push_back(std::move(look));
    if (state_.looks.size() > kLooksKept) state_.looks.pop_front();
  }

  void AddToReport(trace::CaptureReport& report) override {
    auto threads = std::make_shared<trace::ThreadsReport>(trace::ThreadsReport{.looks = LooksFor(report)});
    // A process that is exiting gets no sample, since its Python can no longer be asked.
    if (threads->looks.empty() || threads->looks.back().unix_ns < report.stop_unix_ns - kReadingIntervalNs)
      threads->looks.push_back(Look());
    if (threads->looks.back().threads.empty()) return;
    {
      const std::lock_guard lock(state_.mutex);
      if (state_.history.readings().empty()) return;
      const CpuReading& before = state_.history.Nearest(report.start_unix_ns, threads->looks.front().unix_ns);
      threads->since_unix_ns = before.unix_ns;
      for (ThreadsLook& look : threads->looks) {
        look.after_stop_ns = look.unix_ns - report.stop_unix_ns;
        CountFrom(before, look);
      }
    }
    if (const uint64_t unread = threads->looks.back().stacks_left_out; unread > 0) {
      report.warnings.push_back(
          absl::StrCat("threads: ", unread, " of Python's threads have no stack, so as not to hold the GIL for long."));
    }
    WarnOfHang(*threads, report);
    report.threads = std::move(threads);
  }

  void AfterFork() override {
    new (&state_) State;
    python_.AfterFork();
  }

 private:
  static constexpr char kNoProc[] = "the process cannot read /proc/self/task";

  struct State {
    std::mutex sampling;  // Taken before `mutex`, and held while waiting for the GIL.
    std::mutex mutex;
    CpuHistory history;
    std::deque<ThreadsLook> looks;
    int64_t next_reading_ns = 0;
    bool has_quota = false;
  };

  // The first after the window, and before it the last within the window, as when a trigger fired.
  std::vector<ThreadsLook> LooksFor(const trace::CaptureReport& report) {
    const std::lock_guard lock(state_.mutex);
    std::vector<ThreadsLook> looks;
    for (const ThreadsLook& look : state_.looks) {
      if (look.unix_ns < report.start_unix_ns) continue;
      const bool is_after = look.unix_ns >= report.stop_unix_ns;
      if (!is_after) looks.clear();
      looks.push_back(look);
      if (is_after) break;
    }
    return looks;
  }

  ThreadsLook Look() {
    std::unique_lock lock(state_.mutex);
    TakeReading();
    const CpuReading reading = state_.history.readings().back();
    lock.unlock();
    return LookAtThreads(reading);
  }

  // Needs the mutex. It opens no descriptor while the threads are the same and there is no quota.
  void TakeReading() {
    const int64_t began_cpu_ns = ThreadCpuNanos(0).value_or(0);
    CpuReading reading{.unix_ns = UnixNanos(), .monotonic_ns = MonotonicNanos(), .process_cpu_ns = ProcessCpuNanos()};
    const CpuReading* const last = state_.history.readings().empty() ? nullptr : &state_.history.readings().back();
    const auto add = [&](pid_t id) {
      const std::optional<int64_t> cpu_ns = ThreadCpuNanos(id);
      if (cpu_ns) reading.threads.push_back({id, *cpu_ns});
      return cpu_ns.has_value();
    };
    if (last == nullptr || last->threads.size() != CountThreads() ||
        !std::ranges::all_of(last->threads, add, &CpuReading::Thread::id)) {
      reading.threads.clear();
      std::ranges::for_each(ListThreads(), add);
    }
    if (last == nullptr || state_.has_quota) reading.throttling = Cgroup().Throttling();
    if (last == nullptr) state_.has_quota = reading.throttling.has_value();
    const int64_t cost_ns = ThreadCpuNanos(0).value_or(0) - began_cpu_ns;
    state_.next_reading_ns = reading.monotonic_ns + std::max(kReadingIntervalNs, cost_ns * kReadingCostDivisor);
    // The host may have had no descriptor to spare.
    if (last == nullptr || !reading.threads.empty()) state_.history.Add(std::move(reading));
  }

  State state_;
  PythonStacks python_;
};

}  // namespace

std::unique_ptr<Source> MakeSource(const SourceContext& context) {
  return std::make_unique<ThreadsSource>(context.fork_gate);
}

}  // namespace fleetprof::agent::threads
