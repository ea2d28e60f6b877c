// What a job's launcher says about this process: torchrun, Open MPI, MPICH, PMIx or Slurm. No MPI is linked.
#ifndef FLEETPROF_LOCAL_LAUNCHER_H_
#define FLEETPROF_LOCAL_LAUNCHER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "local/settings.h"

namespace fleetprof::local {

// The innermost launcher wins: torchrun under srun has a SLURM_PROCID for each node, and a RANK for each worker.
std::optional<int64_t> LauncherRank(const VariableLookup& lookup);

// A name that the ranks of one launch share, such as "slurm-4711.0". Empty if there is none.
std::string LauncherJob(const VariableLookup& lookup);

// The rank in a title such as "VLLM::Worker_TP1", which servers give the workers that they start themselves.
std::optional<int64_t> TitleRank(std::string_view title);

// The run that FLEETPROF_OUTPUT writes to. The ranks of one launch get the same name with no word between them.
// Where the launcher has no name, `name_for_time` makes one from Unix nanoseconds.
std::string DefaultRunName(const VariableLookup& lookup, std::string (*name_for_time)(int64_t));

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_LAUNCHER_H_
