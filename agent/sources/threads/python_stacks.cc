#include "agent/sources/threads/python_stacks.h"

#include <algorithm>
#include <map>
#include <new>
#include <utility>

#include "agent/out_of_memory/survive.h"

namespace fleetprof::agent::threads {
namespace {

using cpython::Api;
using cpython::Object;
using cpython::Ref;
using SteadyClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLongestHold(20);
constexpr size_t kInnerFrames = 48;
constexpr size_t kOuterFrames = 16;
constexpr size_t kDeepestWalk = 2000;
constexpr size_t kMostTextBytes = 256;
constexpr size_t kMostStackBytes = 256 << 10;

// Keeps the end, which in a path says the most.
std::string Shortened(std::string text) {
  if (text.size() > kMostTextBytes) text.erase(0, text.size() - kMostTextBytes);
  return text;
}

// Needs the GIL, and runs no Python code, so that no thread moves meanwhile.
class Walker {
 public:
  explicit Walker(const Api& python) : python_(python) {}

  PythonThreads Run() && {
    const SteadyClock::time_point give_up = SteadyClock::now() + kLongestHold;
    const Ref frames = Ref::Module(python_, "sys").Call("_current_frames", nullptr);
    const Ref idents = Ref(python_, frames ? python_.PyDict_Keys(frames.get()) : nullptr);
    const Ref known = Ref::Module(python_, "threading").Attribute("_active");
    // The oldest first, which is the main thread.
    for (ssize_t left = idents ? python_.PyList_Size(idents.get()) : 0; left > 0; --left) {
      if (bytes_ > kMostStackBytes || (!result_.threads.empty() && SteadyClock::now() > give_up)) {
        result_.left_out = static_cast<uint64_t>(left);
        break;
      }
      const Ref ident = Ref::Borrow(python_, python_.PyList_GetItem(idents.get(), left - 1));
      const Ref thread = Ref::Borrow(python_, known ? python_.PyDict_GetItem(known.get(), ident.get()) : nullptr);
      result_.threads.push_back({static_cast<uintptr_t>(ident.Number()), thread.Attribute("_native_id").Number(),
                                 Shortened(thread.Attribute("_name").Text()),
                                 StackOf(Ref::Borrow(python_, python_.PyDict_GetItem(frames.get(), ident.get())))});
    }
    return std::move(result_);
  }

 private:
  // The frames keep their code alive.
  using Position = std::pair<Object*, int>;

  uint32_t StackOf(Ref frame) {
    std::vector<Position> positions;
    for (; frame && positions.size() < kDeepestWalk; frame = Ref(python_, python_.PyFrame_GetBack(frame.get()))) {
      positions.emplace_back(Ref(python_, python_.PyFrame_GetCode(frame.get())).get(),
                             python_.PyFrame_GetLineNumber(frame.get()));
    }
    const size_t left_out = positions.size() - std::min(positions.size(), kInnerFrames + kOuterFrames);
    if (left_out > 0) positions.erase(positions.begin() + kInnerFrames, positions.end() - kOuterFrames);
    const auto [entry, added] = stacks_.try_emplace(std::move(positions), static_cast<uint32_t>(stacks_.size()));
    if (added) result_.stacks.push_back(Describe(entry->first, left_out));
    return entry->second;
  }

  trace::PythonStack Describe(const std::vector<Position>& positions, size_t left_out) {
    trace::PythonStack stack{.left_out = left_out, .may_fetch = MayFetch(positions.front().first)};
    for (const auto& [object, line] : positions) {
      const Ref code = Ref::Borrow(python_, object);
      const trace::PythonFrame& frame = stack.frames.emplace_back(
          Shortened(code.Attribute(python_.minor_version >= 11 ? "co_qualname" : "co_name").Text()),
          Shortened(code.Attribute("co_filename").Text()), std::max(line, 0));
      bytes_ += sizeof frame + frame.function.size() + frame.file.size();
    }
    return stack;
  }

  bool MayFetch(Object* code) const {
    const Ref names = Ref::Borrow(python_, code).Attribute("co_names");
    for (const char* name : {"get", "poll", "recv"}) {
      if (names.Call("count", "(s)", name).Number() > 0) return true;
    }
    return false;
  }

  const Api& python_;
  PythonThreads result_;
  std::map<std::vector<Position>, uint32_t> stacks_;
  size_t bytes_ = 0;
};

}  // namespace

PythonThreads PythonStacks::Read(std::chrono::milliseconds patience) {
  if (runner_ == nullptr) {
    const absl::StatusOr<Api> found = Api::Find(fork_gate_);
    if (!found.ok()) return {};
    python_ = std::make_unique<Api>(*found);
    runner_ = std::make_unique<cpython::GilRunner>(*python_, fork_gate_, [this] { ReadWithGil(); }, [] {});
  }
  std::unique_lock lock(mutex_);
  is_wanted_ = true;
  lock.unlock();
  const cpython::GilRunner::Outcome outcome = runner_->Run(patience);
  lock.lock();
  is_wanted_ = false;
  PythonThreads result = std::exchange(result_, {});
  if (outcome == cpython::GilRunner::kOutOfMemory) throw std::bad_alloc();
  if (outcome != cpython::GilRunner::kDone) return {.gil_is_held = outcome == cpython::GilRunner::kWaiting};
  return result;
}

void PythonStacks::ReadWithGil() {
  std::unique_lock lock(mutex_);
  if (!is_wanted_) return;
  lock.unlock();
  // Python 3.11 makes frame objects while it holds the lock of its list of threads. A collection in there runs
  // finalisers, and deadlocks if one of them lets go of the GIL.
  const bool pauses_collector = python_->PyGC_Disable != nullptr && python_->PyGC_Disable() != 0;
  PythonThreads result;
  const bool is_whole = Survives([&] { result = Walker(*python_).Run(); });
  if (pauses_collector) python_->PyGC_Enable();
  if (!is_whole) throw std::bad_alloc();
  lock.lock();
  if (is_wanted_) result_ = std::move(result);
}

void PythonStacks::AfterFork() {
  new (&mutex_) std::mutex;
  new (&result_) PythonThreads;
  is_wanted_ = false;
  if (runner_ != nullptr) runner_->AfterFork();
}

}  // namespace fleetprof::agent::threads
