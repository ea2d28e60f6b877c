#include "trace/thread_verdict.h"

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace fleetprof::trace {
namespace {

// A thread that has this share of a processor is busy, even if it was caught in a wait.
constexpr int64_t kBusyDivisor = 20;

// The end of a file's path, and a function without its class. "" matches any.
struct Landmark {
  std::string_view file;
  std::string_view function;
};

// PyTorch's waits for peers, devices and workers. They may spin or poll, but operators follow as soon as they end.
constexpr auto kTorchWaits = std::to_array<Landmark>({
    {"/torch/distributed/distributed_c10d.py", ""},
    {"/torch/distributed/rendezvous.py", ""},
    {"/torch/nn/parallel/distributed.py", ""},
    {"/torch/autograd/graph.py", "_engine_run_backward"},
    {"/torch/utils/data/dataloader.py", "_try_get_data"},
    {"", "synchronize"},
});

// Waits for an answer, which look like waits for work from further in.
constexpr auto kAnswerWaits = std::to_array<Landmark>({
    {"/http/client.py", ""},
    {"/socket.py", "create_connection"},
    {"/httpcore/_sync/http11.py", ""},
});

// Where a thread with nothing to do waits, as its innermost function.
constexpr auto kIdlePlaces = std::to_array<Landmark>({
    {"/threading.py", ""},
    {"/queue.py", "get"},
    {"/selectors.py", ""},
    {"/concurrent/futures/thread.py", "_worker"},
    {"/multiprocessing/connection.py", ""},
    {"/multiprocessing/pool.py", ""},
    {"/multiprocessing/queues.py", ""},
    {"/multiprocessing/resource_tracker.py", ""},
    {"/multiprocessing/synchronize.py", "wait"},
    {"/logging/handlers.py", "dequeue"},
    {"", "main_loop"},
    {"", "poll"},
    {"", "run_forever"},
    {"", "serve"},
    {"", "serve_forever"},
    {"", "wait_for_termination"},
});

bool IsAt(const PythonFrame& frame, std::span<const Landmark> landmarks) {
  const std::string_view function = std::string_view(frame.function).substr(frame.function.rfind('.') + 1);
  return std::ranges::any_of(landmarks, [&](const Landmark& landmark) {
    return frame.file.ends_with(landmark.file) && (landmark.function.empty() || function == landmark.function);
  });
}

// Among the innermost few, since the program's own code runs inside some of these too.
bool IsNear(const PythonStack* stack, std::span<const Landmark> landmarks, size_t depth) {
  return stack != nullptr && std::ranges::any_of(std::span(stack->frames).first(std::min(depth, stack->frames.size())),
                                                 [&](const PythonFrame& frame) { return IsAt(frame, landmarks); });
}

bool IsLibrary(const PythonFrame& frame) {
  return absl::StrContains(frame.file, "/lib/python3") || absl::StrContains(frame.file, "-packages/") ||
         frame.file.starts_with("<frozen") || (frame.file == "<string>" && frame.line == 1);
}

// "torch" for a file of that package, and "" for the standard library's.
std::string_view PackageOf(const PythonFrame& frame) {
  constexpr std::string_view kFolder = "-packages/";
  const size_t folder = frame.file.rfind(kFolder);
  if (folder == std::string::npos) return "";
  const std::string_view rest = std::string_view(frame.file).substr(folder + kFolder.size());
  return rest.substr(0, rest.find('/'));
}

bool WaitsForWork(const PythonStack& stack) {
  const std::vector<PythonFrame>& frames = stack.frames;
  if (IsAt(frames[0], kIdlePlaces)) return true;
  // A pool's workers take turns at its queue, so all but one of them wait for its lock.
  if (frames.size() > 1 && frames[0].file.ends_with("/synchronize.py") && frames[1].file.ends_with("/queues.py"))
    return true;
  return stack.may_fetch && frames.size() > 1 && frames[1].file.ends_with("/threading.py");
}

// For a thread that has not run for kStuckNs.
ThreadVerdict JudgeStill(const ThreadState& thread, const PythonStack* stack, ThreadContext::Range range) {
  using enum ThreadVerdict;
  if (range == ThreadContext::kWork || IsNear(stack, kAnswerWaits, 4)) return kStuck;
  const bool in_scope = range == ThreadContext::kScope;
  switch (thread.wait) {
    case Wait::kDisk:
    case Wait::kMutex:
    case Wait::kWrite:
    case Wait::kConnect:
    case Wait::kFileLock:
      return kStuck;
    case Wait::kSleep:
      return in_scope ? kStuck : kIdle;
    case Wait::kPoll:
    case Wait::kAccept:
    case Wait::kStdin:
    case Wait::kSignal:
      return kIdle;
    default:
      break;
  }
  if (stack != nullptr && WaitsForWork(*stack)) return kIdle;
  if (in_scope) return kStuck;
  if (thread.wait != Wait::kFutex) return kWaiting;
  return stack != nullptr ? kStuck : kIdle;
}

}  // namespace

std::string_view VerdictName(ThreadVerdict verdict) {
  static constexpr auto kNames = std::to_array<std::string_view>({"stuck", "busy", "waiting", "idle"});
  return kNames[static_cast<size_t>(verdict)];
}

ThreadVerdict Judge(const ThreadsLook& look, const ThreadState& thread, const ThreadContext& context) {
  const PythonStack* const stack = look.StackOf(thread);
  // A loader waits three functions further in. The others call native code themselves.
  const bool waits_in_torch =
      IsNear(stack, kTorchWaits, 1) ||
      (stack != nullptr && IsAt(stack->frames[0], kIdlePlaces) && IsNear(stack, kTorchWaits, 6));
  const bool may_spin = waits_in_torch || context.range == ThreadContext::kCollective;
  if (may_spin && std::max(thread.still_ns, context.silent_ns) >= kStuckNs) return ThreadVerdict::kStuck;
  if (thread.still_ns >= kStuckNs) return JudgeStill(thread, stack, context.range);
  if (thread.wait == Wait::kNone || thread.cpu_ns > context.span_ns / kBusyDivisor) return ThreadVerdict::kBusy;
  return JudgeStill(thread, stack, ThreadContext::kNoRange) == ThreadVerdict::kIdle ? ThreadVerdict::kIdle
                                                                                    : ThreadVerdict::kWaiting;
}

std::string DescribeFrame(const PythonFrame& frame) {
  std::string_view file = frame.file;
  size_t slash = file.rfind('/');
  if (file.ends_with("/__init__.py") && slash > 0) slash = file.rfind('/', slash - 1);
  file.remove_prefix(slash + 1);
  return absl::StrCat(frame.function, " (", file, ":", frame.line, ")");
}

std::string DescribePlace(const ThreadsLook& look, const ThreadState& thread) {
  const PythonStack* const stack = look.StackOf(thread);
  if (stack == nullptr) return "";
  auto own = std::ranges::find_if_not(stack->frames, IsLibrary);
  // The program may be a package itself.
  if (own == stack->frames.end()) {
    own = std::ranges::find_if(stack->frames, [&](const PythonFrame& frame) {
      return !PackageOf(frame).empty() && PackageOf(frame) != PackageOf(stack->frames[0]);
    });
  }
  const bool has_caller = own != stack->frames.begin() && own != stack->frames.end();
  return absl::StrCat("in ", DescribeFrame(stack->frames[0]), has_caller ? ", called from " + DescribeFrame(*own) : "");
}

std::string DescribeWait(const ThreadsLook& look, const ThreadState& thread) {
  static constexpr auto kPhrases = std::to_array<std::string_view>(
      {"waiting", "running", "waiting for a disk or a driver", "waiting for a mutex",
       "waiting for a lock or a condition", "waiting in poll", "asleep", "waiting for a connection", "waiting to read",
       "waiting for its standard input", "waiting to write", "waiting to connect", "waiting for a file lock",
       "waiting for a child process", "waiting for a signal", "waiting for a device", "waiting in a system call"});
  static_assert(kPhrases.size() == static_cast<size_t>(Wait::kOtherCall) + 1);
  const std::string_view phrase = kPhrases[static_cast<size_t>(thread.wait)];
  if (thread.holder == 0) return std::string(phrase);
  if (thread.holder == thread.id) return absl::StrCat(phrase, " that it holds itself");
  const auto holder = std::ranges::find(look.threads, thread.holder, &ThreadState::id);
  return absl::StrCat(phrase, " that ",
                      holder != look.threads.end() ? DescribeThread(*holder) : absl::StrCat("thread ", thread.holder),
                      " holds");
}

std::string DescribeThread(const ThreadState& thread) { return absl::StrCat(thread.name, "/", thread.id); }

}  // namespace fleetprof::trace
