#include "agent/sources/nvtx/python_caches.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <initializer_list>

namespace fleetprof::agent::nvtx {
namespace {

constexpr uint32_t kStringsBetweenClears = 8192;

// Python's queue of pending calls is short, and a main thread that is blocked does not empty it.
constinit std::atomic<bool> is_pending = false;

// Calls a function of Python's stable ABI. Each of ours is there if any is.
template <typename Result, typename... Arguments>
Result Python(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

// Takes over `object`, which may be null.
void* Attribute(void* object, const char* name) {
  void* const attribute = object != nullptr ? Python<void*>("PyObject_GetAttrString", object, name) : nullptr;
  Python<void>("Py_DecRef", object);
  return attribute;
}

// With the GIL. A release of the package that is laid out otherwise is left alone.
int ClearCaches(void* /*unused*/) {
  is_pending.store(false);
  void* const module = Python<void*>("PyDict_GetItemString", Python<void*>("PyImport_GetModuleDict"), "nvtx._lib.lib");
  for (const char* method : {"get_registered_string", "get_event_attributes"}) {
    Python<void>("Py_IncRef", module);
    void* const clear = Attribute(Attribute(Attribute(module, "Domain"), method), "cache_clear");
    if (clear != nullptr) Python<void>("Py_DecRef", Python<void*>("PyObject_CallObject", clear, nullptr));
    Python<void>("Py_DecRef", clear);
    Python<void>("PyErr_Clear");
  }
  return 0;
}

}  // namespace

void BoundPythonsCaches() {
  static constinit std::atomic<uint32_t> registered = 0;
  if ((registered.fetch_add(1, std::memory_order_relaxed) + 1) % kStringsBetweenClears != 0) return;
  if (dlsym(RTLD_DEFAULT, "Py_IsInitialized") == nullptr || Python<int>("Py_IsInitialized") == 0) return;
  if (!is_pending.exchange(true) && Python<int>("Py_AddPendingCall", ClearCaches, nullptr) != 0)
    is_pending.store(false);
}

}  // namespace fleetprof::agent::nvtx
