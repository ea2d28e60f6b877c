#include "agent/sources/torch/module_listener.h"

#include "agent/sources/torch/survey.h"

namespace fleetprof::agent::torch {

using cpython::Object;
using cpython::Ref;

absl::Status ModuleListener::Start(const cpython::Api& python) {
  python_ = &python;
  if (Ref engine = FindEngineStep(python); engine && !std::exchange(follows_engine_, true)) {
    code_ = engine.Release();
    steps_.Reset();  // A module that is being called will not be seen to return.
  }
  if (code_ != nullptr) return absl::OkStatus();
  const Ref module = Ref::Module(python, "torch.nn.modules.module").Attribute("Module");
  if (!module) return absl::UnavailableError("torch.nn has not been imported");
  // `__call__` is another name for the first of these that exists, except while a tracer has replaced it.
  for (const char* const method : {"_wrapped_call_impl", "_call_impl", "__call__"}) {
    code_ = module.Attribute(method).Attribute("__code__").Release();
    if (code_ != nullptr) return absl::OkStatus();
  }
  return absl::FailedPreconditionError("torch.nn.Module.__call__ is not a Python function");
}

void ModuleListener::OnEnter(Object* /*code*/) {
  if (!steps_.EnterModule() || !recorder_.Wants(SourceId::kTorch)) return;
  const Ref frame = Ref::Borrow(*python_, python_->PyEval_GetFrame());
  if (frame && follows_engine_) return BeginBatch(frame.get());
  // A capture mostly begins in the middle of a step, whose remaining layers must not pass for steps.
  if (frame && !HasOuterModule(frame.get())) steps_.BeginModuleStep(ClassName(frame.get()));
}

void ModuleListener::BeginBatch(Object* frame) {
  const long tokens = Variable(frame, "scheduler_output").Attribute("total_num_scheduled_tokens").Number();
  // A batch of none only tells the worker which requests have ended.
  if (tokens == 0) return;
  const fleetprof_arg size = fleetprof_int("tokens", tokens);
  steps_.BeginModuleStep("execute_model", std::span(&size, tokens > 0 ? 1 : 0));
}

Ref ModuleListener::Variable(Object* frame, const char* name) const {
  return python_->has_monitoring() ? Ref(*python_, python_->PyFrame_GetVarString(frame, name))
                                   : Ref::Borrow(*python_, frame).Attribute("f_locals").Item(name);
}

bool ModuleListener::HasOuterModule(Object* frame) const {
  const auto caller = [this](Object* callee) { return Ref(*python_, python_->PyFrame_GetBack(callee)); };
  for (Ref outer = caller(frame); outer; outer = caller(outer.get())) {
    if (Ref(*python_, python_->PyFrame_GetCode(outer.get())).get() == code_) return true;
  }
  return false;
}

std::string ModuleListener::ClassName(Object* frame) const {
  const Ref self = Variable(frame, "self");
  const std::string name = self ? Ref(*python_, python_->PyObject_Type(self.get())).Attribute("__name__").Text() : "";
  return name.empty() ? "Module" : name;
}

}  // namespace fleetprof::agent::torch
