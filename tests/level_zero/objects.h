// The objects of the stand-in for Intel's driver. A handle is an object's address.
//
// It is harsh. Commands run on threads of their own, and at once unless a barrier or the list orders them. Using an
// object that has been destroyed aborts the process, and a new context gets the address of the last one.
#ifndef FLEETPROF_TESTS_LEVEL_ZERO_OBJECTS_H_
#define FLEETPROF_TESTS_LEVEL_ZERO_OBJECTS_H_

#include <ze_ddi.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace standin {

constexpr ze_result_t kOk = ZE_RESULT_SUCCESS;
constexpr uint32_t kCopyOnlyOrdinal = 1;

void Require(bool holds, const char* otherwise);

// Tests set these by name, and read them and the count of each kind of object.
int64_t Value(const char* name);

// With STANDIN_EMPTY set, nothing is checked, and an immediate list's command is done before its call returns.
extern const bool kIsEmpty;

struct Object {
  virtual ~Object() = default;

  const char* kind = "";
  const void* context = nullptr;
};

// Both take over the object. Destroying a context destroys all that is in it.
void Register(Object* object, const char* kind, const void* context);
ze_result_t Destroy(void* handle);
void RequireAlive(const void* handle);

template <typename T>
T& Get(const void* handle) {
  if (!kIsEmpty) RequireAlive(handle);
  return *static_cast<T*>(const_cast<void*>(handle));
}

template <typename T, typename Handle>
T& Make(const char* kind, const void* context, Handle* handle) {
  auto* const object = new T;
  Register(object, kind, context);
  *handle = reinterpret_cast<Handle>(object);
  return *object;
}

// What a device's timer shows now.
uint64_t KernelTicks(ze_device_handle_t device);

struct Pool : Object {
  ze_event_pool_flags_t flags = 0;
};

// Or a fence.
struct Event : Object {
  ze_result_t Wait(uint64_t timeout_ns) const;

  ze_event_pool_handle_t pool = nullptr;
  std::atomic<bool> is_signalled = false;
  std::atomic<uint64_t> start = 0;
  std::atomic<uint64_t> end = 0;
};

struct Kernel : Object {
  std::string name;
  std::map<uint32_t, uint64_t> arguments;
};

struct Step {
  std::function<void()> work;
  const void* signal = nullptr;
  std::vector<ze_event_handle_t> waits;
  bool is_barrier = false;
};

// A queue, or an immediate list's.
class Engine {
 public:
  explicit Engine(ze_device_handle_t device) : device_(device) {}
  ~Engine();

  void Submit(Step step);
  ze_result_t Wait(uint64_t timeout_ns);

 private:
  void Work();

  ze_device_handle_t device_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Step> steps_;
  size_t unfinished_ = 0;
  bool is_closing_ = false;
  std::thread thread_{[this] { Work(); }};
};

struct List : Object {
  ze_device_handle_t device = nullptr;
  uint32_t ordinal = 0;
  bool is_in_order = false;
  bool is_closed = false;
  bool is_cooperative = false;
  std::vector<Step> steps;
  std::unique_ptr<Engine> engine;  // If it is immediate, or a queue.
};

void Fill(ze_driver_dditable_t& table);
void Fill(ze_device_dditable_t& table);
void Fill(ze_context_dditable_t& table);
void Fill(ze_mem_dditable_t& table);
void Fill(ze_module_dditable_t& table);
void Fill(ze_kernel_dditable_t& table);
void Fill(ze_event_pool_dditable_t& table);
void Fill(ze_event_dditable_t& table);
void Fill(ze_fence_dditable_t& table);
void Fill(ze_command_queue_dditable_t& table);
void Fill(ze_command_list_dditable_t& table, ze_api_version_t version);
void Fill(ze_command_list_exp_dditable_t& table);

}  // namespace standin

#endif  // FLEETPROF_TESTS_LEVEL_ZERO_OBJECTS_H_
