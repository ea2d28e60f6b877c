// What our plug-ins for vendors' tracers have in common. They use nothing of the agent's but fleetprof/plugin.h.
#ifndef FLEETPROF_AGENT_SOURCES_VENDOR_PLUGIN_H_
#define FLEETPROF_AGENT_SOURCES_VENDOR_PLUGIN_H_

#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <string>
#include <vector>

#include "fleetprof/plugin.h"

namespace fleetprof::vendor {

// Set by fleetprof_open_plugin. Each plug-in has its own.
inline const fleetprof_plugin_host* host = nullptr;

inline uint64_t UnixNanos() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

inline int Say(fleetprof_plugin_call* call, int result, const std::string& message) {
  std::snprintf(call->message, sizeof call->message, "%s", message.c_str());
  return result;
}

inline int Check(fleetprof_plugin_call* call, const char* function, int code) {
  return code == 0 ? FLEETPROF_PLUGIN_OK
                   : Say(call, FLEETPROF_PLUGIN_FAILED, std::string(function) + " failed with " + std::to_string(code));
}

// A vendor's library: the copy that the process has, or else the one that the dynamic loader finds.
class Library {
 public:
  Library(const char* file, const char* sign) : file_(file), handle_(host->open_library(host, sign, file)) {}

  template <typename Function>
  void Bind(const char* name, Function*& function) {
    function = handle_ != nullptr ? reinterpret_cast<Function*>(dlsym(handle_, name)) : nullptr;
    if (function == nullptr && missing_ == nullptr) missing_ = name;
  }

  // Whether all were found.
  int Check(fleetprof_plugin_call* call) const {
    if (missing_ == nullptr) return FLEETPROF_PLUGIN_OK;
    return Say(call, FLEETPROF_PLUGIN_FAILED,
               handle_ == nullptr ? "cannot load " + file_ + ". Put its folder in LD_LIBRARY_PATH"
                                  : file_ + " has no " + missing_);
  }

 private:
  std::string file_;
  void* handle_;
  const char* missing_ = nullptr;
};

// These tracers hand over a device's last records only when they are turned off, and tell of no work that is running.
// So a flush gives that work a moment, and turns them off and on again. `flushes` counts since the start.
inline void BeginFlush(uint32_t& flushes) {
  if (flushes++ > 0) host->note(host, "The tracer was paused when another capture ended, so work may be missing.", 1);
  usleep(250'000);
}

// The kinds of record that are turned on.
class Kinds {
 public:
  using Switch = int (*)(uint32_t kind);

  void Bind(Library& library, const char* enable, const char* disable) {
    library.Bind(enable, enable_);
    library.Bind(disable, disable_);
  }

  bool empty() const { return enabled_.empty(); }

  int Enable(uint32_t kind) {
    const int result = enable_(kind);
    if (result == 0) enabled_.push_back(kind);
    return result;
  }

  void DisableAll() {
    for (const uint32_t kind : enabled_) disable_(kind);
    enabled_.clear();
    flushes_ = 0;
  }

  // Returns the first error.
  template <typename FlushAll>
  int Flush(FlushAll flush_all) {
    BeginFlush(flushes_);
    for (const uint32_t kind : enabled_) disable_(kind);
    int result = flush_all();
    for (const uint32_t kind : enabled_) {
      const int again = enable_(kind);
      if (result == 0) result = again;
    }
    return result;
  }

 private:
  Switch enable_ = nullptr;
  Switch disable_ = nullptr;
  std::vector<uint32_t> enabled_;
  uint32_t flushes_ = 0;
};

// One record in a buffer, read by offsets. Fields may be unaligned.
class Fields {
 public:
  Fields(const void* record, const void* buffer, size_t used) : at_(static_cast<const char*>(record)) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(record) - reinterpret_cast<uintptr_t>(buffer);
    room_ = offset < used ? used - offset : 0;
  }

  uint32_t U32(size_t offset) { return Read<uint32_t>(offset); }
  uint64_t U64(size_t offset) { return Read<uint64_t>(offset); }
  const char* Text(size_t offset) { return Read<const char*>(offset); }

  // Rejects a record with no kind, or one that was read past the end of its buffer.
  void Emit(const fleetprof_device_record& record) const {
    is_cut_ ? host->count_loss(host, FLEETPROF_LOSS_REJECTED, 1) : host->emit(host, &record);
  }

 private:
  template <typename T>
  T Read(size_t offset) {
    T value{};
    is_cut_ |= offset + sizeof(T) > room_;
    if (!is_cut_) std::memcpy(static_cast<void*>(&value), at_ + offset, sizeof(T));
    return value;
  }

  const char* at_;
  size_t room_;
  bool is_cut_ = false;
};

// The two buffer callbacks, for a vendor whose buffers are of Words.
template <typename Word>
void Request(Word** buffer, size_t* size, size_t* max_records) {
  *buffer = static_cast<Word*>(host->lend(host, size));
  *max_records = 0;
}

template <typename Word>
void Complete(Word* buffer, size_t /*size*/, size_t used) {
  host->take_back(host, buffer, used);
}

}  // namespace fleetprof::vendor

#endif  // FLEETPROF_AGENT_SOURCES_VENDOR_PLUGIN_H_
