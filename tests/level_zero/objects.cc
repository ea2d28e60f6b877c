#include "tests/level_zero/objects.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <set>

namespace standin {
namespace {

struct State {
  std::mutex mutex;
  std::set<const void*> alive;
  std::map<std::string, int64_t, std::less<>> values;
};

State& state = *new State;

}  // namespace

const bool kIsEmpty = std::getenv("STANDIN_EMPTY") != nullptr;

void Require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "stand-in driver: %s\n", otherwise);
  std::abort();
}

int64_t Value(const char* name) {
  const std::lock_guard lock(state.mutex);
  return state.values[name];
}

void Register(Object* object, const char* kind, const void* context) {
  const std::lock_guard lock(state.mutex);
  object->kind = kind;
  object->context = context;
  state.alive.insert(object);
  ++state.values[kind];
}

void RequireAlive(const void* handle) {
  const std::lock_guard lock(state.mutex);
  Require(state.alive.contains(handle), "an object was used after it was destroyed");
}

ze_result_t Destroy(void* handle) {
  auto* const object = &Get<Object>(handle);
  // Its own commands may still use it.
  if (auto* const list = dynamic_cast<List*>(object)) list->engine.reset();
  const std::lock_guard lock(state.mutex);
  const bool is_context = object->kind == std::string_view("contexts");
  const auto forget = [](const void* dead) { --state.values[static_cast<const Object*>(dead)->kind]; };
  std::erase_if(state.alive, [&](const void* other) {
    const bool goes_too = is_context && static_cast<const Object*>(other)->context == handle;
    if (goes_too) forget(other);
    return goes_too;
  });
  forget(object);
  state.alive.erase(handle);
  // An event's address is never used again, so that a late use is sure to be caught.
  if (!is_context && dynamic_cast<Event*>(object) == nullptr) delete object;
  return kOk;
}

ze_result_t Event::Wait(uint64_t timeout_ns) const {
  const auto began = std::chrono::steady_clock::now();
  while (!is_signalled.load()) {
    if (static_cast<uint64_t>((std::chrono::steady_clock::now() - began).count()) >= timeout_ns)
      return ZE_RESULT_NOT_READY;
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  return kOk;
}

Engine::~Engine() {
  {
    const std::lock_guard lock(mutex_);
    Require(steps_.empty(), "a queue was destroyed with commands in it");
    is_closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Engine::Submit(Step step) {
  const std::lock_guard lock(mutex_);
  steps_.push_back(std::move(step));
  ++unfinished_;
  changed_.notify_all();
}

ze_result_t Engine::Wait(uint64_t timeout_ns) {
  std::unique_lock lock(mutex_);
  const std::chrono::nanoseconds limit(std::min<uint64_t>(timeout_ns, 600'000'000'000));
  return changed_.wait_for(lock, limit, [&] { return unfinished_ == 0; }) ? kOk : ZE_RESULT_NOT_READY;
}

void Engine::Work() {
  const auto run = [this](const Step& step) {
    const uint64_t start = KernelTicks(device_);
    if (step.work != nullptr) step.work();
    if (step.signal != nullptr) {
      auto& event = Get<Event>(step.signal);
      event.start = start;
      event.end = KernelTicks(device_);
      event.is_signalled = true;
    }
    const std::lock_guard lock(mutex_);
    --unfinished_;
    changed_.notify_all();
  };
  std::vector<std::jthread> running;
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closing_ || !steps_.empty(); });
    if (steps_.empty()) return;
    Step step = std::move(steps_.front());
    steps_.pop_front();
    lock.unlock();
    if (step.is_barrier || running.size() == 8) running.clear();
    for (ze_event_handle_t event : step.waits) Get<Event>(event).Wait(UINT64_MAX);
    if (step.is_barrier) {
      run(step);
    } else {
      running.emplace_back(run, std::move(step));
    }
  }
}

}  // namespace standin

extern "C" int64_t standin_get(const char* name) { return standin::Value(name); }

extern "C" void standin_set(const char* name, int64_t value) {
  const std::lock_guard lock(standin::state.mutex);
  standin::state.values[name] = value;
}
