#include <array>

#include "agent/sources/cpython/call_hook.h"

namespace fleetprof::agent::cpython {
namespace {

// The ids that sys.monitoring has not set aside for debuggers, coverage, cProfile and optimizers.
constexpr std::array kToolIds = {4, 3};
constexpr int kNoTool = -1;

struct Event {
  const char* name;
  bool enters;
  enum : uint8_t { kGeneratorsOnly, kPerFunction, kGlobalOnly } reach;
};

constexpr std::array<Event, 6> kEvents = {{
    {"PY_START", true, Event::kPerFunction},
    {"PY_RESUME", true, Event::kGeneratorsOnly},
    {"PY_THROW", true, Event::kGeneratorsOnly},
    {"PY_RETURN", false, Event::kPerFunction},
    {"PY_YIELD", false, Event::kGeneratorsOnly},
    {"PY_UNWIND", false, Event::kGlobalOnly},
}};

class MonitoringHook final : public CallHook {
 public:
  MonitoringHook(const Api& python, CallSink& sink) : python_(python), sink_(sink) { instance_ = this; }

  absl::Status Set(CallInterest interest) override {
    const bool wanted = interest.every_call || interest.code != nullptr;
    if (!wanted && tool_ == kNoTool) return absl::OkStatus();
    const Ref monitoring = Ref::Borrow(python_, python_.PySys_GetObject("monitoring"));
    if (!Claim(monitoring)) {
      return absl::FailedPreconditionError("other tools hold both of sys.monitoring's spare ids, 3 and 4");
    }
    if (wanted && Subscribe(monitoring, interest)) return absl::OkStatus();
    Subscribe(monitoring, {});
    monitoring.Call("free_tool_id", "i", std::exchange(tool_, kNoTool));
    return wanted ? absl::FailedPreconditionError("sys.monitoring refused the callbacks") : absl::OkStatus();
  }

 private:
  bool Claim(const Ref& monitoring) {
    for (const int id : kToolIds) {
      if (tool_ == kNoTool && monitoring.Call("use_tool_id", "is", id, "fleetprof")) tool_ = id;
    }
    return tool_ != kNoTool;
  }

  bool Subscribe(const Ref& monitoring, CallInterest interest) {
    static constexpr FunctionDefinition kEnter{"fleetprof_enter", Report<&CallSink::OnEnter>};
    static constexpr FunctionDefinition kLeave{"fleetprof_leave", Report<&CallSink::OnLeave>};
    bool ok = true;
    long global = 0;
    long local = 0;
    for (const Event& event : kEvents) {
      const long bit = monitoring.Attribute("events").Attribute(event.name).Number();
      const bool for_code = interest.code != nullptr && event.reach != Event::kGeneratorsOnly;
      if (interest.every_call || (for_code && event.reach == Event::kGlobalOnly)) global |= bit;
      if (for_code && event.reach == Event::kPerFunction) local |= bit;
      const Ref callback =
          interest.every_call || for_code
              ? Ref(python_, python_.PyCFunction_NewEx(event.enters ? &kEnter : &kLeave, nullptr, nullptr))
              : Ref::Borrow(python_, python_.none);
      ok &= bit > 0 && callback && monitoring.Call("register_callback", "ilO", tool_, bit, callback.get());
    }
    if (code_ != nullptr && code_ != interest.code) monitoring.Call("set_local_events", "iOi", tool_, code_, 0);
    code_ = interest.code;
    ok = ok && (code_ == nullptr || monitoring.Call("set_local_events", "iOl", tool_, code_, local));
    return (ok || global == 0) && monitoring.Call("set_events", "il", tool_, global) && ok;
  }

  template <void (CallSink::*kMethod)(Object*)>
  static Object* Report(Object* /*self*/, Object* const* arguments, ssize_t count) {
    if (count > 0) (instance_->sink_.*kMethod)(arguments[0]);
    return instance_->python_.none;  // Immortal wherever there is sys.monitoring.
  }

  static inline MonitoringHook* instance_ = nullptr;

  const Api& python_;
  CallSink& sink_;
  int tool_ = kNoTool;
  Object* code_ = nullptr;
};

}  // namespace

std::unique_ptr<CallHook> MakeMonitoringHook(const Api& python, CallSink& sink) {
  return std::make_unique<MonitoringHook>(python, sink);
}

}  // namespace fleetprof::agent::cpython
