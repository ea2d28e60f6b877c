#include "agent/sources/torch/torch_source.h"

#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include "agent/sources/torch/abi.h"
#include "agent/sources/torch/module_listener.h"
#include "agent/sources/torch/range_hooks.h"
#include "agent/sources/torch/self_check.h"
#include "agent/sources/torch/step_tracker.h"
#include "agent/sources/torch/survey.h"
#include "trace/report.h"

namespace fleetprof::agent::torch {
namespace {

using cpython::CallMonitor;

constexpr char kAbsent[] = "PyTorch is not loaded";
constexpr char kLoading[] = "PyTorch is still loading";

class TorchSource final : public Source {
 public:
  TorchSource(const SourceContext& context, std::shared_ptr<CallMonitor> monitor)
      : recorder_(context.recorder), fork_gate_(context.fork_gate), monitor_(std::move(monitor)) {}

  Availability Probe() override {
    {
      const std::lock_guard lock(mutex_);
      if (!unusable_.ok()) return {false, std::string(unusable_.message())};
    }
    const Presence presence = FindPresence(fork_gate_);
    if (presence == Presence::kLoaded) return {true, Describe(fork_gate_)};
    return {false, presence == Presence::kAbsent ? kAbsent : kLoading};
  }

  absl::Status Attach(const SourceOptions& options) override {
    if (absl::Status status = Connect(); !status.ok()) return status;
    if (!std::exchange(attached_, true)) steps_.Reset();
    if (!has_python_) has_python_ = HasPythonBindings(fork_gate_);
    SettleLayout();
    const bool shapes = options.record_shapes && layout_ && layout_->ok();
    if (!hooks_->IsInstalled(options.operators, shapes))
      CallPyTorch([&] { hooks_->Install(options.operators, shapes); });

    if (has_python_) survey_.Poll();
    // The listener chooses what to follow as it starts, which may have been before the engine was imported.
    if (survey_.has_engine() && !std::exchange(knows_engine_, true)) monitor_->StopListening(CallMonitor::kOneFunction);
    const absl::Status modules = has_python_ ? monitor_->Listen(CallMonitor::kOneFunction, modules_) : absl::OkStatus();
    const bool deaf = has_python_ && monitor_->OneFunctionIsDeaf();
    const std::lock_guard lock(mutex_);
    module_problem_ = deaf ? "before Python 3.12 that needs the source `python` too" : modules.message();
    if (layout_ && !layout_->ok()) {
      layout_problem_ = layout_->message();
    } else if (!layout_ && options.record_shapes) {
      shapes_began_late_ = true;
    }
    return absl::OkStatus();
  }

  void Detach() override {
    if (!std::exchange(attached_, false)) return;
    CallPyTorch([&] { hooks_->Remove(); });
    survey_.Restart();
    monitor_->StopListening(CallMonitor::kOneFunction);
    const std::lock_guard lock(mutex_);
    module_problem_.clear();
    layout_problem_.clear();
    shapes_began_late_ = false;
  }

  std::vector<std::string> Notes() override {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> notes;
    if (!layout_problem_.empty()) {
      notes.push_back("Shapes and the sizes of collectives cannot be read in this PyTorch: " + layout_problem_ + ".");
    }
    if (shapes_began_late_) notes.emplace_back("PyTorch was still loading, so its first operators have no shapes.");
    if (!module_problem_.empty() && !steps_.found_steps()) {
      notes.push_back("Steps were not inferred from PyTorch's modules: " + module_problem_ + ".");
    }
    return notes;
  }

  void AddToReport(trace::CaptureReport& report) override {
    if (!report.identity.rank) report.identity.rank = survey_.rank();
  }

  void AfterFork() override {
    new (&mutex_) std::mutex;
    survey_.AfterFork();
    steps_.Reset();
    monitor_->AfterFork();
  }

 private:
  // Binds and checks PyTorch, once.
  absl::Status Connect() {
    if (hooks_ != nullptr || !unusable_.ok()) return unusable_;
    const Presence presence = FindPresence(fork_gate_);
    saw_loading_ |= presence == Presence::kLoading;
    if (presence != Presence::kLoaded)
      return absl::UnavailableError(presence == Presence::kAbsent ? kAbsent : kLoading);

    const absl::StatusOr<Abi> abi = Abi::Bind(fork_gate_);
    absl::Status status = abi.status();
    if (absl::IsUnavailable(status)) return status;
    if (status.ok()) CallPyTorch([&] { status = CheckCallbacks(*abi); });
    if (status.ok()) {
      hooks_ = std::make_unique<RangeHooks>(*abi, recorder_, steps_);
      return status;
    }
    const std::string problem = Describe(fork_gate_) + " is a version that this fleetprof cannot trace: ";
    const std::lock_guard lock(mutex_);
    return unusable_ = absl::FailedPreconditionError(problem + std::string(status.message()));
  }

  // Finding the layout runs an operator, which needs all of PyTorch's constructors to have run. Abi::Bind has waited
  // for those of a dlopen. But nothing waits for those that precede main, so if PyTorch was ever seen half loaded, we
  // wait until something else has used it.
  void SettleLayout() {
    if (layout_) return;
    hooks_->AwaitLayout();
    if (saw_loading_ && !has_python_ && !hooks_->saw_operator()) return;
    CallPyTorch([&] {
      const absl::StatusOr<Layout> layout = FindLayout(hooks_->abi());
      hooks_->SetLayout(layout.ok() ? std::optional(*layout) : std::nullopt);
      layout_ = layout.status();
    });
  }

  // No child may inherit one of PyTorch's locks from us.
  template <typename Call>
  void CallPyTorch(Call call) {
    const std::lock_guard no_fork(fork_gate_);
    call();
  }

  Recorder& recorder_;
  ForkGate& fork_gate_;
  const std::shared_ptr<CallMonitor> monitor_;
  StepTracker steps_{recorder_};
  ModuleListener modules_{recorder_, steps_};
  Survey survey_{fork_gate_};

  // For the thread that attaches.
  std::unique_ptr<RangeHooks> hooks_;
  std::optional<absl::Status> layout_;  // Empty until it has been looked for.
  bool saw_loading_ = false;
  bool has_python_ = false;
  bool knows_engine_ = false;
  bool attached_ = false;

  // Only the thread that attaches writes these.
  std::mutex mutex_;
  absl::Status unusable_;
  std::string layout_problem_;
  std::string module_problem_;
  bool shapes_began_late_ = false;
};

}  // namespace

std::unique_ptr<Source> MakeSource(const SourceContext& context, std::shared_ptr<CallMonitor> monitor) {
  return std::make_unique<TorchSource>(context, std::move(monitor));
}

}  // namespace fleetprof::agent::torch
