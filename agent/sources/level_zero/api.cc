#include "agent/sources/level_zero/api.h"

namespace fleetprof::agent::level_zero {
namespace {

// A driver exports the API's functions too, but not this.
constexpr char kSign[] = "zelTracerCreate";

}  // namespace

bool Api::IsLoaded(ForkGate& fork_gate) { return FindExport(fork_gate, kSign).has_value(); }

absl::StatusOr<Api> Api::Bind(ForkGate& fork_gate) {
  const auto found = FindExport(fork_gate, kSign);
  if (!found) return absl::UnavailableError(kAbsent);
  const absl::StatusOr<LoadedLibrary> loader = LoadedLibrary::Pin(found->path);
  if (!loader.ok()) return absl::UnavailableError(kAbsent);
  Api api{*loader};
#define FLEETPROF_ZE_REQUIRE(name) api.loader.Require(#name, api.name);
  FLEETPROF_ZE_FUNCTIONS(FLEETPROF_ZE_REQUIRE)
#undef FLEETPROF_ZE_REQUIRE
  if (api.loader.missing().empty()) return api;
  return absl::FailedPreconditionError("Level Zero's loader, " + found->path + ", has no " + api.loader.missing() +
                                       ". Tracing a running process needs version 1.16 or later");
}

}  // namespace fleetprof::agent::level_zero
