// Does the same work for many processes at once.
#ifndef FLEETPROF_CLIENT_PARALLEL_H_
#define FLEETPROF_CLIENT_PARALLEL_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <system_error>
#include <thread>
#include <vector>

namespace fleetprof::client {

// Calls that only wait cost a sleeping thread each. Downloads cost buffers, and compete for one disk.
inline constexpr size_t kMaxParallelCalls = 512;
inline constexpr size_t kMaxParallelDownloads = 16;

// Calls work(item) for each item, on up to `limit` threads including the caller's, and returns when all are done.
template <typename Item, typename Work>
void ForEachInParallel(std::vector<Item>& items, size_t limit, const Work& work) {
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    for (size_t i = next++; i < items.size(); i = next++) work(items[i]);
  };
  std::vector<std::jthread> threads;
  for (size_t i = 1; i < std::min(items.size(), limit); ++i) {
    try {
      threads.emplace_back(drain);
    } catch (const std::system_error&) {
      break;  // A container's limit on threads only makes the work slower.
    }
  }
  drain();
}

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_PARALLEL_H_
