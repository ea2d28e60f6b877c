#include <cstddef>
#include <cstring>

#include "agent/sources/cpython/call_hook.h"

namespace fleetprof::agent::cpython {
namespace {

constexpr int kCallEvent = 0;    // PyTrace_CALL
constexpr int kReturnEvent = 3;  // PyTrace_RETURN, which also stands for a yield and for an exception.

// Every PyThreadState is longer than this.
constexpr size_t kSearchedBytes = 128;

class ProfileHook final : public CallHook {
 public:
  ProfileHook(const Api& python, CallSink& sink) : python_(python), sink_(sink) { instance_ = this; }

  absl::Status Set(CallInterest interest) override {
    if (!interest.every_call && !on_) return absl::OkStatus();
    if (function_offset_ == 0 && !FindFunctionOffset()) {
      return absl::FailedPreconditionError("Python refused to set a profile function");
    }
    on_ = interest.every_call;
    skipped_threads_ = false;
    SetForNewThreads();
    if (SetForLiveThreads() || !on_) return absl::OkStatus();
    return absl::FailedPreconditionError("Python refused to set a profile function");
  }

  bool skipped_threads() const override { return skipped_threads_; }

 private:
  ProfileFunction FunctionOf(const ThreadState* thread) const {
    ProfileFunction function = nullptr;
    std::memcpy(&function, reinterpret_cast<const char*>(thread) + function_offset_, sizeof function);
    return function;
  }

  bool Install(ThreadState* thread, ProfileFunction function) const {
    if (python_.PyEval_SetProfileOf(thread, function, nullptr) == 0) return true;
    python_.PyErr_Clear();
    return false;
  }

  // No call tells another thread's profile function, and we must not replace one. Our own thread shows where it is.
  bool FindFunctionOffset() {
    ThreadState* const own = python_.PyThreadState_Get();
    if (!Install(own, OnEvent)) return false;
    while (function_offset_ < kSearchedBytes && FunctionOf(own) != OnEvent) function_offset_ += sizeof(void*);
    Install(own, nullptr);
    if (function_offset_ == kSearchedBytes) function_offset_ = 0;
    return function_offset_ != 0;
  }

  bool SetForLiveThreads() {
    const ThreadState* const own = python_.PyThreadState_Get();
    const ProfileFunction from = on_ ? nullptr : OnEvent;
    const ProfileFunction to = on_ ? OnEvent : nullptr;
    const auto head = [this] { return python_.PyInterpreterState_ThreadHead(python_.PyInterpreterState_Main()); };
    for (ThreadState* thread = head(); thread != nullptr;) {
      if (thread == own || FunctionOf(thread) != from) {
        skipped_threads_ |= on_ && thread != own && FunctionOf(thread) != OnEvent;
        thread = python_.PyThreadState_Next(thread);
        continue;
      }
      if (!Install(thread, to)) return false;
      // An audit hook may have let other threads run, and end.
      thread = head();
    }
    return true;
  }

  // `threading` is not imported here: the thread that first imports it is taken for the main one.
  void SetForNewThreads() {
    static constexpr FunctionDefinition kOnFirstEvent{"fleetprof_profile", OnFirstEvent};
    if (starter_ == nullptr)
      starter_ = Ref(python_, python_.PyCFunction_NewEx(&kOnFirstEvent, nullptr, nullptr)).Release();
    const Ref threading = Ref::Module(python_, "threading");
    const Ref current = threading.Attribute("_profile_hook");
    if (starter_ == nullptr || !current) return;
    if (current.get() == (on_ ? python_.none : starter_))
      threading.Call("setprofile", "O", on_ ? starter_ : python_.none);
  }

  // A new thread's profile function for one event, which is the call of its `run`.
  static Object* OnFirstEvent(Object* /*self*/, Object* const* arguments, ssize_t count) {
    const ProfileHook& hook = *instance_;
    if (hook.Install(hook.python_.PyThreadState_Get(), hook.on_ ? OnEvent : nullptr) && count == 3 &&
        Ref::Borrow(hook.python_, arguments[1]).Text() == "call") {
      OnEvent(nullptr, arguments[0], kCallEvent, nullptr);
    }
    return hook.python_.NewNone();
  }

  static int OnEvent(Object* /*data*/, Object* frame, int event, Object* /*argument*/) {
    if (event != kCallEvent && event != kReturnEvent) return 0;
    const Ref code(instance_->python_, instance_->python_.PyFrame_GetCode(frame));
    event == kCallEvent ? instance_->sink_.OnEnter(code.get()) : instance_->sink_.OnLeave(code.get());
    return 0;
  }

  static inline ProfileHook* instance_ = nullptr;

  const Api& python_;
  CallSink& sink_;
  size_t function_offset_ = 0;
  Object* starter_ = nullptr;
  bool on_ = false;
  bool skipped_threads_ = false;
};

}  // namespace

std::unique_ptr<CallHook> MakeProfileHook(const Api& python, CallSink& sink) {
  return std::make_unique<ProfileHook>(python, sink);
}

}  // namespace fleetprof::agent::cpython
