// Takes the source's place in a build that could not get Intel's headers.

#include "agent/sources/level_zero/level_zero_source.h"

namespace fleetprof::agent::level_zero {
namespace {

constexpr char kWhy[] = "this agent was built without Level Zero's headers (see docs/devices.md)";

class Unbuilt final : public Source {
 public:
  Availability Probe() override { return {false, kWhy}; }
  absl::Status Attach(const SourceOptions& /*options*/) override { return absl::UnavailableError(kWhy); }
  void Detach() override {}
};

}  // namespace

std::unique_ptr<Source> MakeSource(const SourceContext& /*context*/) { return std::make_unique<Unbuilt>(); }

}  // namespace fleetprof::agent::level_zero
