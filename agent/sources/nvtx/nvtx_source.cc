#include "agent/sources/nvtx/nvtx_source.h"

#include <dlfcn.h>

#include <atomic>

#include "absl/strings/str_cat.h"
#include "agent/sources/loaded_library.h"
#include "agent/sources/nvtx/link.h"
#include "local/settings.h"

namespace fleetprof::agent::nvtx {
namespace {

Sink SinkInto(Recorder& recorder) {
  return {
      .context = &recorder,
      .record =
          [](void* context, int kind, const char* name, const fleetprof_arg* args, size_t arg_count) {
            const EventClass type{SourceId::kNvtx, static_cast<EventKind>(kind)};
            auto& into = *static_cast<Recorder*>(context);
            return arg_count == 0 && IsRange(type.kind) ? into.Begin(type, name)
                                                        : into.Record(type, name, {args, arg_count});
          },
      .end = [](void* context, fleetprof_range range) { static_cast<Recorder*>(context)->End(range); },
      .count_dropped = [](void* context) { static_cast<Recorder*>(context)->Count(SourceId::kNvtx, Loss::kDropped); }};
}

class NvtxSource final : public Source {
 public:
  explicit NvtxSource(SourceContext context)
      : context_(std::move(context)), path_(context_.folder + "/libfleetprof_nvtx.so") {}

  Availability Probe() override {
    if (const std::string obstacle = Obstacle(); !obstacle.empty()) return {false, obstacle};
    const Link* const link = link_.load();
    if (link == nullptr) return {true, ""};
    const uint32_t modules = link->module_count();
    return {true, modules == 0 ? "nothing has begun to use NVTX since the agent started"
                               : absl::StrCat("NVTX in ", modules, modules == 1 ? " module" : " modules")};
  }

  // It loads the hooks before NVTX does, so as not to miss a module's first events.
  absl::Status Attach(const SourceOptions& /*options*/) override {
    if (link_.load() == nullptr) {
      if (const std::string obstacle = Obstacle(); !obstacle.empty()) return absl::UnavailableError(obstacle);
      void* const library = LoadForGood(context_.fork_gate, path_.c_str());
      link_.store(library != nullptr ? static_cast<const Link*>(dlsym(library, "fleetprof_nvtx_link")) : nullptr);
      if (link_.load() == nullptr) return absl::NotFoundError(absl::StrCat("cannot load its hooks: ", dlerror()));
    }
    link_.load()->set_sink(&sink_);
    return absl::OkStatus();
  }

  void Detach() override {
    if (const Link* const link = link_.load()) link->set_sink(nullptr);
  }

  std::vector<std::string> Notes() override {
    const Link* const link = link_.load();
    if (link == nullptr || !link->has_lost_names()) return {};
    return {"The program has registered more names than the agent keeps, so some events are called (too many names)."};
  }

  std::map<int64_t, std::string> ThreadNames() override {
    std::map<int64_t, std::string> names;
    if (const Link* const link = link_.load()) {
      link->list_thread_names(
          [](void* into, uint32_t thread, const char* name) { (*static_cast<decltype(names)*>(into))[thread] = name; },
          &names);
    }
    return names;
  }

 private:
  std::string Obstacle() const {
    const char* const injected = context_.variable("NVTX_INJECTION64_PATH");
    if (injected == nullptr || *injected == '\0') {
      return local::ReadSettings(context_.variable).inject_nvtx ? "NVTX_INJECTION64_PATH is not set"
                                                                : "FLEETPROF_INJECT_NVTX is off";
    }
    return injected == path_ ? "" : absl::StrCat("NVTX_INJECTION64_PATH names another tool: ", injected);
  }

  const SourceContext context_;
  const std::string path_;
  const Sink sink_ = SinkInto(context_.recorder);
  std::atomic<const Link*> link_ = nullptr;
};

}  // namespace

std::unique_ptr<Source> MakeSource(const SourceContext& context) { return std::make_unique<NvtxSource>(context); }

}  // namespace fleetprof::agent::nvtx
