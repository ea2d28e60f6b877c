// The few words that the C API reads on every call. They need no set-up, so they work before the library's
// constructor has run and after its destructor.
#ifndef FLEETPROF_AGENT_LOADER_SWITCHES_H_
#define FLEETPROF_AGENT_LOADER_SWITCHES_H_

#include <array>
#include <atomic>

#include "agent/loader/abi.h"

namespace fleetprof::loader {

// Events go nowhere until there is an engine.
inline constexpr abi::EventCalls kNoEvents = {
    .record = [](int, const char*, size_t, const fleetprof_arg*, size_t) { return fleetprof_range{}; },
    .record_scope = [](const char*, size_t) { return fleetprof_range{}; },
    .end = [](fleetprof_range) {},
};

inline constinit std::atomic<const abi::EventCalls*> event_calls = &kNoEvents;
inline constinit std::atomic<bool> session_active = false;

// Every definition of fleetprof_recording_flag in the process: each copy of this library has one.
inline constinit std::array<std::atomic<int*>, 16> mirrored_flags{};

inline void SetAnnotating(bool annotating) {
  __atomic_store_n(&fleetprof_recording_flag, annotating, __ATOMIC_SEQ_CST);
  for (const std::atomic<int*>& mirror : mirrored_flags) {
    if (int* const flag = mirror.load()) __atomic_store_n(flag, annotating, __ATOMIC_SEQ_CST);
  }
}

inline void MirrorFlag(int* flag) {
  for (std::atomic<int*>& mirror : mirrored_flags) {
    if (int* none = nullptr; mirror.compare_exchange_strong(none, flag)) break;
  }
  __atomic_store_n(flag, __atomic_load_n(&fleetprof_recording_flag, __ATOMIC_SEQ_CST), __ATOMIC_SEQ_CST);
}

}  // namespace fleetprof::loader

#endif  // FLEETPROF_AGENT_LOADER_SWITCHES_H_
