// A failed allocation as an absl::Status. See survive.h for where to catch one.
//
//   const absl::Status status = OrOutOfMemory([&] { return source.Attach(options); });
#ifndef FLEETPROF_AGENT_OUT_OF_MEMORY_STATUS_H_
#define FLEETPROF_AGENT_OUT_OF_MEMORY_STATUS_H_

#include <new>

#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "agent/out_of_memory/survive.h"

namespace fleetprof::agent {

// Made as the library loads. A copy takes no memory.
inline const absl::NoDestructor<absl::Status> kOutOfMemoryError(absl::ResourceExhaustedError(kOutOfMemory));

// `work` returns a Status or a StatusOr.
template <typename Work>
auto OrOutOfMemory(Work&& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return *kOutOfMemoryError;
  }
}

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_OUT_OF_MEMORY_STATUS_H_
