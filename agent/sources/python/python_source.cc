#include "agent/sources/python/python_source.h"

#include <atomic>
#include <cstdint>
#include <utility>

#include "agent/out_of_memory/survive.h"
#include "agent/sources/per_thread.h"
#include "agent/sources/python/call_stack.h"
#include "agent/sources/python/function_names.h"

namespace fleetprof::agent::python {
namespace {

using cpython::CallMonitor;

class PythonSource final : public Source, private cpython::CallListener {
 public:
  PythonSource(Recorder& recorder, std::shared_ptr<CallMonitor> monitor)
      : recorder_(recorder), monitor_(std::move(monitor)) {}

  Availability Probe() override { return monitor_->Probe(); }

  absl::Status Attach(const SourceOptions& /*options*/) override {
    absl::Status status = monitor_->Listen(CallMonitor::kEveryCall, *this);
    if (absl::IsUnavailable(status)) had_to_wait_ = true;
    if (status.ok() && had_to_wait_) began_late_ = true;
    return status;
  }

  void Detach() override {
    monitor_->StopListening(CallMonitor::kEveryCall);
    had_to_wait_ = false;
    began_late_ = false;
  }

  std::vector<std::string> Notes() override {
    std::vector<std::string> notes;
    if (began_late_) notes.emplace_back("The first calls are missing, because Python was starting or kept its GIL.");
    if (monitor_->SkippedThreads()) {
      notes.emplace_back("Calls are missing on threads that ran another profiler. Python before 3.12 allows only one.");
    }
    return notes;
  }

  void AfterFork() override { monitor_->AfterFork(); }

 private:
  struct Thread {
    uint64_t generation = 0;
    CallStack calls;
  };

  absl::Status Start(const cpython::Api& python) override {
    python_ = &python;
    ++generation_;
    return absl::OkStatus();
  }

  void Stop() override { names_.Forget(*python_); }

  void OnEnter(cpython::Object* code) override {
    CallStack* const calls = ThisThreadsCalls();
    const bool wanted = recorder_.Wants(SourceId::kPython);
    const auto enter = [&] {
      Range& range = calls->Push(code, {});
      if (wanted) range = recorder_.Begin({SourceId::kPython}, names_.Of(*python_, code));
    };
    const bool is_kept = calls != nullptr && !calls->full() && Survives(enter);
    if (wanted && !is_kept) recorder_.Count(SourceId::kPython, Loss::kDropped);
  }

  void OnLeave(cpython::Object* code) override {
    if (CallStack* const calls = ThisThreadsCalls()) recorder_.End(calls->Pop(code));
  }

  CallStack* ThisThreadsCalls() {
    Thread* const thread = threads_.Get();
    if (thread == nullptr) return nullptr;
    // What was open when the hook was last removed may have returned unseen.
    if (std::exchange(thread->generation, generation_) != generation_) thread->calls.Clear();
    return &thread->calls;
  }

  Recorder& recorder_;
  const std::shared_ptr<CallMonitor> monitor_;
  PerThread<Thread> threads_;
  bool had_to_wait_ = false;
  std::atomic<bool> began_late_ = false;

  // Guarded by the GIL.
  const cpython::Api* python_ = nullptr;
  uint64_t generation_ = 0;
  FunctionNames names_;
};

}  // namespace

std::unique_ptr<Source> MakeSource(const SourceContext& context, std::shared_ptr<CallMonitor> monitor) {
  return std::make_unique<PythonSource>(context.recorder, std::move(monitor));
}

}  // namespace fleetprof::agent::python
