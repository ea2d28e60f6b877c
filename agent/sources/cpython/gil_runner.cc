#include "agent/sources/cpython/gil_runner.h"

#include <pthread.h>

#include <new>

#include "agent/out_of_memory/survive.h"
#include "agent/own_stack/own_stack.h"

namespace fleetprof::agent::cpython {
namespace {

// How long an interpreter that may be exiting waits for the thread.
constexpr std::chrono::seconds kShutdownPatience(1);

// Longer, since to give up on a thread that is only starved of the processor may crash the host.
constexpr std::chrono::seconds kEntryPatience(30);

// The head of a list, which is in the order in which atexit calls back: the latest first. Guarded by the GIL.
GilRunner* exit_watcher = nullptr;

}  // namespace

GilRunner::Outcome GilRunner::Run(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  if (shut_down_ || python_.Py_IsInitialized() == 0) return kShutDown;
  const uint64_t ticket = ++requested_;
  if (!has_thread_ && !StartThread()) return kNoThread;
  changed_.wait_for(lock, patience, [&] { return done_ >= ticket || shut_down_; });
  if (shut_down_) return kShutDown;
  if (done_ < ticket) return kWaiting;
  return was_cut_short_ ? kOutOfMemory : kDone;
}

bool GilRunner::StartThread() {
  if (!has_pending_call_) {
    const std::lock_guard no_fork(fork_gate_);
    has_pending_call_ = python_.Py_IsInitialized() != 0 && python_.Py_AddPendingCall(HoldBackFinalisation, this) == 0;
  }
  // Not a std::thread: the unwinding by which CPython ends a thread must meet no frame that forbids it.
  if (!StartOnOwnStack(ThreadMain, this)) return false;
  has_thread_ = entering_ = true;
  return true;
}

// PyGILState_Ensure crashes if finalisation overtakes it, and no check before it can rule that out. But the main thread
// runs pending calls before it finalises. This one lets the thread in first, as the main thread would soon have had to.
int GilRunner::HoldBackFinalisation(void* runner) {
  auto& self = *static_cast<GilRunner*>(runner);
  std::unique_lock lock(self.mutex_);
  ThreadState* const state = self.entering_ ? self.python_.PyEval_SaveThread() : nullptr;
  self.changed_.wait_for(lock, kEntryPatience, [&] { return !self.entering_; });
  self.has_pending_call_ = false;
  lock.unlock();
  if (state != nullptr) self.python_.PyEval_RestoreThread(state);
  return 0;
}

void* GilRunner::ThreadMain(void* runner) {
  PrepareToSurvive();
  static_cast<GilRunner*>(runner)->Serve();
  return nullptr;
}

void GilRunner::Serve() {
  const bool is_running = python_.Py_IsInitialized() != 0;
  const int gil = is_running ? python_.PyGILState_Ensure() : 0;
  std::unique_lock lock(mutex_);
  entering_ = false;
  changed_.notify_all();
  if (!is_running) return;
  lock.unlock();
  WatchForShutdown();
  lock.lock();
  while (done_ < requested_ && !shut_down_) {
    const uint64_t ticket = requested_;
    lock.unlock();
    const bool is_whole = Survives(job_);
    lock.lock();
    was_cut_short_ = !is_whole;
    done_ = ticket;
  }
  has_thread_ = false;
  changed_.notify_all();
  lock.unlock();
  python_.PyGILState_Release(gil);
}

// Python's atexit runs while the interpreter is still whole.
void GilRunner::WatchForShutdown() {
  if (std::exchange(watching_, true)) return;
  static constexpr FunctionDefinition kOnExit{"fleetprof_exit", OnPythonExit};
  // First, since an import may let go of the GIL. If the thread is ended in there, it must hold no reference to drop.
  const Ref module(python_, python_.PyImport_ImportModule("atexit"));
  const Ref callback(python_, python_.PyCFunction_NewEx(&kOnExit, nullptr, nullptr));
  if (callback && module.Call("register", "O", callback.get())) earlier_watcher_ = std::exchange(exit_watcher, this);
}

Object* GilRunner::OnPythonExit(Object* /*self*/, Object* const* /*arguments*/, ssize_t /*count*/) {
  GilRunner& runner = *exit_watcher;
  if (runner.earlier_watcher_ != nullptr) exit_watcher = runner.earlier_watcher_;
  std::unique_lock lock(runner.mutex_);
  runner.shut_down_ = true;
  runner.changed_.notify_all();
  ThreadState* const state = runner.python_.PyEval_SaveThread();
  const bool alone = runner.changed_.wait_for(lock, kShutdownPatience, [&] { return !runner.has_thread_; });
  lock.unlock();
  runner.python_.PyEval_RestoreThread(state);
  if (alone) Survives(runner.at_shutdown_);
  return runner.python_.NewNone();
}

void GilRunner::AfterFork() {
  ForgetStacksAfterFork();
  new (&mutex_) std::mutex;
  new (&changed_) std::condition_variable;
  has_thread_ = entering_ = false;
}

}  // namespace fleetprof::agent::cpython
