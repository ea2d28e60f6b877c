// What the profiled programs share: the loop that is timed, and the way that they take orders.
//
// An order is a line on stdin, "VERB ARGUMENT", and gets a line of numbers on stdout.
#ifndef FLEETPROF_BENCHMARKS_HOST_H_
#define FLEETPROF_BENCHMARKS_HOST_H_

#include <sched.h>

#include <cstdint>
#include <ctime>
#include <iostream>
#include <numeric>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace fleetprof::benchmarks {

inline double Nanos(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

// The argument of an order for scopes: "COUNT [THREADS]". Each thread runs COUNT.
struct Load {
  explicit Load(const std::string& argument) {
    std::istringstream words(argument);
    words >> count;
    if (!words.eof()) words >> threads;
  }

  int64_t count = 0;
  int threads = 1;
};

// Keeps the calling thread to the index-th of its cores, so that threads run at the same time and not in turn.
inline void Pin(int index) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  index %= CPU_COUNT(&allowed);
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed) && index-- != 0) CPU_CLR(core, &allowed);
  }
  sched_setaffinity(0, sizeof allowed, &allowed);
}

template <typename Scope>
[[gnu::noinline]] double ThreadNanos(int64_t first, int64_t end, Scope scope) {
  const double began = Nanos(CLOCK_THREAD_CPUTIME_ID);
  // Unrolled, because a loop of two instructions measures mostly where the linker happened to put it.
#pragma GCC unroll 8
  for (int64_t i = first; i < end; ++i) scope(i);
  return Nanos(CLOCK_THREAD_CPUTIME_ID) - began;
}

// Calls scope(i), with another i each time. Prints the CPU nanoseconds for each call: of the threads that make the
// calls, and of the whole process.
template <typename Scope>
void TimeScopes(const std::string& argument, Scope scope) {
  const Load load(argument);
  std::vector<double> nanos(load.threads);
  const double process = Nanos(CLOCK_PROCESS_CPUTIME_ID);
  if (load.threads == 1) {
    nanos[0] = ThreadNanos(0, load.count, scope);
  } else {
    std::vector<std::jthread> threads(load.threads);
    for (int index = 0; index < load.threads; ++index) {
      threads[index] = std::jthread([&, index] {
        Pin(index);
        nanos[index] = ThreadNanos(index * load.count, (index + 1) * load.count, scope);
      });
    }
  }
  const double process_nanos = Nanos(CLOCK_PROCESS_CPUTIME_ID) - process;
  const auto calls = static_cast<double>(load.count * load.threads);
  std::cout << std::reduce(nanos.begin(), nanos.end()) / calls << " " << process_nanos / calls << "\n";
}

// Calls obey(verb, argument) for each order, until it returns false. Returns the exit status.
template <typename Obey>
int TakeOrders(Obey obey) {
  std::cout << "ready\n" << std::flush;
  for (std::string line; std::getline(std::cin, line); std::cout.flush()) {
    const size_t space = line.find(' ');
    if (!obey(line.substr(0, space), space == std::string::npos ? "" : line.substr(space + 1))) {
      std::cerr << "cannot carry out: " << line << "\n";
      return 1;
    }
  }
  return 0;
}

}  // namespace fleetprof::benchmarks

#endif  // FLEETPROF_BENCHMARKS_HOST_H_
