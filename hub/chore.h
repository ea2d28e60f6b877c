// Does a task on a thread of its own, again and again, until it is destroyed.
#ifndef FLEETPROF_HUB_CHORE_H_
#define FLEETPROF_HUB_CHORE_H_

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>

#include "absl/time/time.h"

namespace fleetprof::hub {

class Chore {
 public:
  // The task runs at once, and returns how long to rest.
  explicit Chore(std::function<absl::Duration(const std::stop_token&)> task)
      : thread_([task = std::move(task)](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          while (!stop.stop_requested()) {
            std::condition_variable_any().wait_for(lock, stop, absl::ToChronoNanoseconds(task(stop)),
                                                   [] { return false; });
          }
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_CHORE_H_
