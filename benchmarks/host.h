// What the two profiled programs share: the loop that is timed, and the way that they take orders.
//
// An order is a line on stdin, "VERB ARGUMENT", and gets a line of numbers on stdout.
#ifndef FLEETPROF_BENCHMARKS_HOST_H_
#define FLEETPROF_BENCHMARKS_HOST_H_

#include <cstdint>
#include <ctime>
#include <iostream>
#include <string>

namespace fleetprof::benchmarks {

inline double Nanos(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

// Prints the CPU nanoseconds for each call: of this thread, and of the whole process.
template <typename Scope>
[[gnu::noinline]] void TimeScopes(const std::string& count_text, Scope scope) {
  const int64_t count = std::stoll(count_text);
  const double process = Nanos(CLOCK_PROCESS_CPUTIME_ID);
  const double thread = Nanos(CLOCK_THREAD_CPUTIME_ID);
  // Unrolled, because a loop of two instructions measures mostly where the linker happened to put it.
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; ++i) scope(i);
  std::cout << (Nanos(CLOCK_THREAD_CPUTIME_ID) - thread) / static_cast<double>(count) << " "
            << (Nanos(CLOCK_PROCESS_CPUTIME_ID) - process) / static_cast<double>(count) << "\n";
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
