#include "agent/sources/cpython/call_monitor.h"

#include <chrono>
#include <new>
#include <utility>

#include "agent/out_of_memory/status.h"

namespace fleetprof::agent::cpython {
namespace {

// Running Python code gives up the GIL within 5 ms, but native code need not.
constexpr std::chrono::milliseconds kPatience(500);

}  // namespace

Availability CallMonitor::Probe() {
  {
    const std::lock_guard lock(mutex_);
    if (!unusable_.ok()) return {false, std::string(unusable_.message())};
    if (python_ != nullptr) return {true, "Python " + python_->version};
  }
  if (Api::IsLoaded(fork_gate_)) return {true, "Python"};
  return {false, "the process does not run CPython"};
}

absl::Status CallMonitor::FindPython() {
  {
    const std::lock_guard lock(mutex_);
    if (runner_ != nullptr || !unusable_.ok()) return unusable_;
  }
  absl::StatusOr<Api> found = Api::Find(fork_gate_);
  const std::lock_guard lock(mutex_);
  if (!found.ok() && !absl::IsUnavailable(found.status())) unusable_ = found.status();
  if (found.ok() && runner_ == nullptr) {
    python_ = std::make_unique<Api>(*found);
    runner_ = std::make_unique<GilRunner>(*python_, fork_gate_, [this] { Apply(false); }, [this] { Apply(true); });
  }
  return found.status();
}

absl::Status CallMonitor::Listen(Channel channel, CallListener& listener) {
  if (absl::Status status = FindPython(); !status.ok()) return status;
  Request& request = requests_[channel];
  std::unique_lock lock(mutex_);
  const bool first = request.listener == nullptr;
  if (first) request = {.listener = &listener};
  if (first && channel == kEveryCall) skipped_threads_ = false;
  // The profile hook belongs to threads, so it is renewed for as long as new ones may appear.
  const bool renews = channel == kEveryCall && !python_->has_monitoring();
  if (request.result && !absl::IsUnavailable(*request.result) && !(request.result->ok() && renews)) {
    return *request.result;
  }
  lock.unlock();
  const GilRunner::Outcome outcome = runner_->Run(first ? kPatience : std::chrono::milliseconds(0));
  lock.lock();
  if (request.result) return *request.result;
  if (outcome == GilRunner::kOutOfMemory) return *kOutOfMemoryError;
  if (outcome == GilRunner::kShutDown) return absl::UnavailableError("Python has shut down");
  if (outcome == GilRunner::kNoThread) return absl::UnavailableError("no thread could be started to take Python's GIL");
  return absl::UnavailableError("the application has not let go of Python's GIL");
}

void CallMonitor::StopListening(Channel channel) {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(requests_[channel], {}).listener == nullptr) return;
  }
  runner_->Run(kPatience);
}

bool CallMonitor::OneFunctionIsDeaf() {
  const std::lock_guard lock(mutex_);
  return python_ != nullptr && !python_->has_monitoring() && requests_[kEveryCall].listener == nullptr;
}

bool CallMonitor::SkippedThreads() {
  const std::lock_guard lock(mutex_);
  return skipped_threads_;
}

void CallMonitor::AfterFork() {
  new (&mutex_) std::mutex;
  if (runner_ != nullptr) runner_->AfterFork();
}

// Makes the interpreter match the requests as they are now, so a run that comes late does no harm.
void CallMonitor::Apply(bool shutting_down) {
  std::array<CallListener*, 2> wanted{};
  if (!shutting_down) {
    const std::lock_guard lock(mutex_);
    wanted = {requests_[kEveryCall].listener, requests_[kOneFunction].listener};
  }
  std::array<absl::Status, 2> results;
  for (const Channel channel : {kEveryCall, kOneFunction}) {
    if (started_[channel] == wanted[channel]) continue;
    if (CallListener* const old = std::exchange(started_[channel], nullptr)) old->Stop();
    if (wanted[channel] == nullptr) continue;
    results[channel] = wanted[channel]->Start(*python_);
    if (results[channel].ok()) started_[channel] = wanted[channel];
  }
  code_ = started_[kOneFunction] != nullptr ? started_[kOneFunction]->code() : nullptr;

  if (hook_ == nullptr) hook_ = (python_->has_monitoring() ? MakeMonitoringHook : MakeProfileHook)(*python_, *this);
  const absl::Status hooked = hook_->Set({.every_call = started_[kEveryCall] != nullptr, .code = code_});

  const std::lock_guard lock(mutex_);
  skipped_threads_ |= hook_->skipped_threads();
  for (const Channel channel : {kEveryCall, kOneFunction}) {
    results[channel].Update(hooked);
    if (wanted[channel] != nullptr && requests_[channel].listener == wanted[channel]) {
      requests_[channel].result = results[channel];
    }
  }
}

void CallMonitor::OnEnter(Object* code) {
  if (code == code_ && started_[kOneFunction] != nullptr && !Survives([&] { started_[kOneFunction]->OnEnter(code); })) {
    const std::lock_guard lock(mutex_);
    requests_[kOneFunction].result = *kOutOfMemoryError;
  }
  if (started_[kEveryCall] != nullptr) started_[kEveryCall]->OnEnter(code);
}

void CallMonitor::OnLeave(Object* code) {
  if (started_[kEveryCall] != nullptr) started_[kEveryCall]->OnLeave(code);
  if (code == code_ && started_[kOneFunction] != nullptr) started_[kOneFunction]->OnLeave(code);
}

}  // namespace fleetprof::agent::cpython
