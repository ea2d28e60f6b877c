// The Tracer's part that serves the source, and that follows the lives of the application's objects.

#include "agent/sources/level_zero/tracer.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace fleetprof::agent::level_zero {
namespace {

constexpr std::chrono::milliseconds kGraceForRunningWork(250);

// The lock is let go after this many, so that a launch never waits long.
constexpr size_t kPolledAtOnce = 32;
constexpr int kMostBatches = 2048;

}  // namespace

ze_result_t Tracer::Open(size_t& device_count) {
  const Lock lock(mutex_);
  if (const ze_result_t result = is_lingering_.exchange(false) ? ZE_RESULT_SUCCESS : api_.zelEnableTracingLayer();
      !Ok(result))
    return result;
  devices_.Enumerate();
  is_open_ = true;
  device_count = devices_.size();
  return ZE_RESULT_SUCCESS;
}

void Tracer::Close() {
  std::unique_lock lock(mutex_);
  is_open_ = has_seen_graph_capture_ = false;
  ++capture_;
  for (const auto& [handle, list] : std::exchange(lists_, {})) {
    if (list.script != nullptr) list.context->Abandon(*list.script);
  }
  for (const std::shared_ptr<Context>& context : contexts_) context->EndCapture();
  queues_ = {};
  last_correlation_ = last_queue_ = last_script_ = 0;
  harvest_.Clear();
  describer_.Clear();
  devices_.Clear();
  is_lingering_.store(true);
  lock.unlock();
  LeaveIfIdle();
}

void Tracer::LeaveIfIdle() {
  if (!is_lingering_.load(std::memory_order_relaxed)) return;
  const Lock lock(mutex_);
  if (!is_lingering_.load()) return;
  std::erase_if(contexts_, [&](const std::shared_ptr<Context>& context) {
    context->Poll(SIZE_MAX, false);
    const bool is_idle = context->is_idle();
    if (is_idle) abandoned_pools_ += context->Destroy();
    return is_idle;
  });
  if (!contexts_.empty()) return;
  is_lingering_.store(false);
  api_.zelDisableTracingLayer();
}

uint64_t Tracer::PollAll(uint32_t up_to, bool is_thorough) {
  for (int batch = 0; batch < kMostBatches; ++batch) {
    const Lock lock(mutex_);
    bool has_more = false;
    for (const std::shared_ptr<Context>& context : contexts_) has_more |= context->Poll(kPolledAtOnce, is_thorough);
    if (!has_more) break;
  }
  const Lock lock(mutex_);
  uint64_t waiting = harvest_.Poll(up_to);
  for (const std::shared_ptr<Context>& context : contexts_) waiting += up_to != 0 ? context->CountWaiting(up_to) : 0;
  devices_.ReadTimers();
  return waiting;
}

void Tracer::Poll() { PollAll(0, false); }

uint64_t Tracer::Flush() {
  std::unique_lock lock(mutex_);
  const uint32_t last = last_correlation_;
  lock.unlock();
  const auto until = std::chrono::steady_clock::now() + kGraceForRunningWork;
  while (PollAll(last, false) > 0 && std::chrono::steady_clock::now() < until)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return PollAll(last, true);
}

DeviceLog::ToNanoseconds Tracer::Converter() {
  const Lock lock(mutex_);
  return devices_.Converter();
}

std::vector<std::string> Tracer::Notes() {
  const Lock lock(mutex_);
  return harvest_.Notes();
}

std::shared_ptr<Context> Tracer::FindContext(ze_context_handle_t handle) {
  const auto found = std::ranges::find(contexts_, handle, &Context::handle);
  return found != contexts_.end() ? *found : nullptr;
}

void Tracer::Forget(ze_command_list_handle_t handle) {
  const auto found = lists_.extract(handle);
  if (!found || found.mapped().context == nullptr) return;
  if (found.mapped().script != nullptr) found.mapped().context->Drop(*found.mapped().script);
}

void Tracer::OnEmptyList(ze_command_list_handle_t list) {
  const Lock lock(mutex_);
  Forget(list);
  if (is_open_) lists_[list].is_known_from_empty = true;
}

// The application may later give such a list's command another event, and our barrier would still signal the old one.
void Tracer::OnMutableList(ze_command_list_handle_t list) {
  const Lock lock(mutex_);
  if (is_open_) lists_[list].is_opaque = true;
}

void Tracer::OnCloneList(ze_command_list_handle_t list) {
  const Lock lock(mutex_);
  const auto found = lists_.extract(list);
  if (found && found.mapped().script != nullptr) found.mapped().context->Abandon(*found.mapped().script);
}

// A graph would keep the events that we gave to an immediate list, and any other list may join in the capture.
void Tracer::OnGraphCapture() {
  const Lock lock(mutex_);
  has_seen_graph_capture_ = is_open_;
}

void Tracer::OnDestroyList(ze_command_list_handle_t list) {
  const Lock lock(mutex_);
  Forget(list);
}

// The application may have seen its own work end, and not know that a trailer follows.
void Tracer::OnDestroyQueue(ze_command_queue_handle_t queue) {
  const Lock lock(mutex_);
  queues_.erase(queue);
  for (const std::shared_ptr<Context>& context : contexts_) context->WaitForTrailers(queue);
}

void Tracer::OnDestroyContext(ze_context_handle_t handle) {
  const Lock lock(mutex_);
  const std::shared_ptr<Context> context = FindContext(handle);
  if (context == nullptr) return;
  harvest_.SettleAllOf(handle);
  std::erase_if(lists_, [&](const auto& entry) {
    const List& list = entry.second;
    if (list.context == context && list.script != nullptr) context->Drop(*list.script);
    return list.context == context;
  });
  context->Destroy();
  if (const uint64_t lost = context->CountWaiting(last_correlation_); lost > 0)
    recorder_.Count(SourceId::kLevelZero, Loss::kRejected, lost);
  std::erase(contexts_, context);
}

void Tracer::OnEventReuse(ze_event_handle_t event) {
  const Lock lock(mutex_);
  harvest_.Settle(event);
}

void Tracer::OnDestroyPool(ze_event_pool_handle_t pool) {
  const Lock lock(mutex_);
  if (pool != nullptr) harvest_.SettleAllOf(pool);
}

void Tracer::OnDestroyKernel(ze_kernel_handle_t kernel) {
  const Lock lock(mutex_);
  describer_.Forget(kernel);
}

void Tracer::OnGroupSize(ze_kernel_handle_t kernel, const std::array<uint32_t, 3>& size) {
  const Lock lock(mutex_);
  if (is_open_) describer_.SetGroupSize(kernel, size);
}

}  // namespace fleetprof::agent::level_zero
