// Follows the calls of torch.nn.Module in Python, which announce no range of their own, and tells the StepTracker.
//
// It listens to the interpreter and changes nothing in PyTorch. A forward hook or a wrapper would be traced by
// torch.compile, and copied with the model.
//
// In a worker of vLLM it follows the function that runs a batch instead. There the model, the logits and the sampler
// are each an outermost module, and a graph's replay calls no module at all.
#ifndef FLEETPROF_AGENT_SOURCES_TORCH_MODULE_LISTENER_H_
#define FLEETPROF_AGENT_SOURCES_TORCH_MODULE_LISTENER_H_

#include "agent/recorder/recorder.h"
#include "agent/sources/cpython/call_monitor.h"
#include "agent/sources/torch/step_tracker.h"

namespace fleetprof::agent::torch {

class ModuleListener final : public cpython::CallListener {
 public:
  ModuleListener(Recorder& recorder, StepTracker& steps) : recorder_(recorder), steps_(steps) {}

  absl::Status Start(const cpython::Api& python) override;
  cpython::Object* code() const override { return code_; }
  void OnEnter(cpython::Object* code) override;
  void OnLeave(cpython::Object* /*code*/) override { steps_.LeaveModule(); }

 private:
  void BeginBatch(cpython::Object* frame);
  bool HasOuterModule(cpython::Object* frame) const;
  cpython::Ref Variable(cpython::Object* frame, const char* name) const;
  std::string ClassName(cpython::Object* frame) const;

  Recorder& recorder_;
  StepTracker& steps_;
  const cpython::Api* python_ = nullptr;
  cpython::Object* code_ = nullptr;
  bool follows_engine_ = false;
};

}  // namespace fleetprof::agent::torch

#endif  // FLEETPROF_AGENT_SOURCES_TORCH_MODULE_LISTENER_H_
