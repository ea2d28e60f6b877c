// Every target, and what a program that runs them must do first.

#ifndef FLEETPROF_TESTS_FUZZ_ALL_H_
#define FLEETPROF_TESTS_FUZZ_ALL_H_

#include <array>
#include <cstdlib>

#include "hub/runs/worker.h"
#include "tests/fuzz/target.h"

namespace fleetprof::fuzz {

inline constexpr std::array kAll = {&kXSpace, &kJson, &kRing, &kIndex, &kDevice, &kTargets, &kRpc, &kHttp};

// The hub reads traces by starting its own program again.
inline void WorkForTheHubIfAsked(int argc, char** argv) {
  if (argc > 1 && argv[1] == hub::kWorkerFlag) std::exit(hub::WorkerMain({argv + 2, argv + argc}));
}

}  // namespace fleetprof::fuzz

#endif  // FLEETPROF_TESTS_FUZZ_ALL_H_
