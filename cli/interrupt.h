// Turns the first Ctrl-C or SIGTERM into a request to finish. A second one ends the process as usual.
//
//   Interrupt interrupt;
//   Record(interrupt.token());
//
// Only one may exist at a time.
#ifndef FLEETPROF_CLI_INTERRUPT_H_
#define FLEETPROF_CLI_INTERRUPT_H_

#include <signal.h>

#include <stop_token>
#include <thread>

namespace fleetprof::cli {

class Interrupt {
 public:
  Interrupt();
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  // Its callbacks run on an ordinary thread, not in a signal handler.
  std::stop_token token() const { return source_.get_token(); }

 private:
  void Watch(const std::stop_token& closing);

  struct sigaction old_interrupt_{};
  struct sigaction old_terminate_{};
  std::stop_source source_;
  std::jthread watcher_;
};

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_INTERRUPT_H_
