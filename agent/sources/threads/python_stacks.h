// Reads the Python stack of each thread, if the GIL can be had in time.
//
// The application is held up for 20 ms at most, and the threads that are left by then get no stack. Never destroy one
// that has been used in a process that runs Python.
#ifndef FLEETPROF_AGENT_SOURCES_THREADS_PYTHON_STACKS_H_
#define FLEETPROF_AGENT_SOURCES_THREADS_PYTHON_STACKS_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "agent/sources/cpython/api.h"
#include "agent/sources/cpython/gil_runner.h"
#include "trace/threads_report.h"

namespace fleetprof::agent::threads {

struct PythonThreads {
  struct Thread {
    uintptr_t pthread = 0;
    int64_t id = 0;  // The kernel's, if `threading` knows it.
    std::string name;
    uint32_t stack = 0;
  };

  std::vector<Thread> threads;
  std::vector<trace::PythonStack> stacks;  // No two are alike.
  uint64_t left_out = 0;
  bool gil_is_held = false;
};

class PythonStacks {
 public:
  explicit PythonStacks(ForkGate& fork_gate) : fork_gate_(fork_gate) {}

  // Empty if no Python is running. One call at a time.
  PythonThreads Read(std::chrono::milliseconds patience);

  void AfterFork();

 private:
  void ReadWithGil();

  ForkGate& fork_gate_;
  // These two are set once.
  std::unique_ptr<const cpython::Api> python_;
  std::unique_ptr<cpython::GilRunner> runner_;

  std::mutex mutex_;
  bool is_wanted_ = false;
  PythonThreads result_;
};

}  // namespace fleetprof::agent::threads

#endif  // FLEETPROF_AGENT_SOURCES_THREADS_PYTHON_STACKS_H_
