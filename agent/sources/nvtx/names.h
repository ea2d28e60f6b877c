// The names that a program registers with NVTX. It does so once, perhaps long before a capture, so they are always
// kept.
//
// Memory is bounded. Nothing here takes a lock, so any thread may call it, in a forked child too.
#ifndef FLEETPROF_AGENT_SOURCES_NVTX_NAMES_H_
#define FLEETPROF_AGENT_SOURCES_NVTX_NAMES_H_

#include <array>
#include <atomic>
#include <cstdint>

namespace fleetprof::agent::nvtx {

// A copy that lives for ever, and is the same for equal texts. Once there is no room, it is "(too many names)".
const char* Keep(const char* text);
bool HasLostNames();

// Wide text as UTF-8, for as long as this lives.
class Narrow {
 public:
  explicit Narrow(const wchar_t* text);
  const char* c_str() const { return bytes_.data(); }

 private:
  std::array<char, 4104> bytes_;  // A little more than an event's name, so that cutting it is counted.
};

// Kept names, by a number. When it is crowded, a new name pushes out an old one.
class NameMap {
 public:
  void Set(uint64_t key, const char* kept);

  // Null if there is none.
  const char* Find(uint64_t key) const;

  template <typename Take>
  void ForEach(Take take) const {
    for (const Slot& slot : slots_) {
      if (const char* const name = slot.name.load()) take(slot.key.load() - 1, name);
    }
  }

 private:
  struct Slot {
    std::atomic<uint64_t> key = 0;  // Plus 1.
    std::atomic<const char*> name = nullptr;
  };

  std::array<Slot, 4096> slots_;
};

}  // namespace fleetprof::agent::nvtx

#endif  // FLEETPROF_AGENT_SOURCES_NVTX_NAMES_H_
