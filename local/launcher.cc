#include "local/launcher.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <ctime>

#include "local/registry.h"

namespace fleetprof::local {
namespace {

std::string Text(const VariableLookup& lookup, const char* name) {
  const char* value = lookup(name);
  return value != nullptr ? value : "";
}

// The number at the front of `text`, which must be all of it if `whole`.
std::optional<int64_t> Rank(std::string_view text, bool whole) {
  int64_t rank = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), rank);
  if (error != std::errc() || rank < 0 || (whole && end != text.data() + text.size())) return std::nullopt;
  return rank;
}

// When the parent process started, or 0.
time_t ParentStart() {
  const std::string stat = ReadSmallFile("/proc/" + std::to_string(getppid()) + "/stat");
  size_t at = stat.rfind(')');
  for (int field = 2; field < 22 && at != std::string::npos; ++field) at = stat.find(' ', at + 1);
  if (at == std::string::npos) return 0;
  timespec now{};
  timespec up{};
  clock_gettime(CLOCK_REALTIME, &now);
  clock_gettime(CLOCK_BOOTTIME, &up);
  const time_t boot = now.tv_sec - up.tv_sec - (now.tv_nsec < up.tv_nsec ? 1 : 0);
  return boot + std::strtoll(stat.c_str() + at, nullptr, 10) / sysconf(_SC_CLK_TCK);
}

}  // namespace

std::optional<int64_t> LauncherRank(const VariableLookup& lookup) {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    if (const std::optional<int64_t> rank = Rank(Text(lookup, name), true)) return rank;
  }
  return std::nullopt;
}

std::string LauncherJob(const VariableLookup& lookup) {
  if (const std::string id = Text(lookup, "TORCHELASTIC_RUN_ID"); !id.empty() && id != "none") return "torchrun-" + id;
  const std::string slurm = Text(lookup, "SLURM_JOB_ID");
  const std::string step = Text(lookup, "SLURM_STEP_ID");
  // mpirun in a Slurm job starts its remote ranks through a step, and its local ones without.
  const bool by_mpirun = !Text(lookup, "OMPI_COMM_WORLD_RANK").empty();
  if (!slurm.empty() && !by_mpirun) return "slurm-" + slurm + (step.empty() ? "" : "." + step);
  for (const char* name : {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_JOBID", "PMI_KVSNAME"}) {
    if (const std::string id = Text(lookup, name); !id.empty()) return "mpi-" + id;
  }
  return slurm.empty() ? "" : "slurm-" + slurm;
}

std::optional<int64_t> TitleRank(std::string_view title) {
  // With several kinds of parallelism, no one number is the rank.
  if (title.find("_DP") != std::string_view::npos || title.find("_PP") != std::string_view::npos) return std::nullopt;
  for (const std::string_view mark : {"::Worker_TP", "::Worker_", "::scheduler_TP"}) {
    const size_t at = title.find(mark);
    if (at != std::string_view::npos) return Rank(title.substr(at + mark.size()), false);
  }
  return std::nullopt;
}

std::string DefaultRunName(const VariableLookup& lookup, std::string (*name_for_time)(int64_t)) {
  const bool is_rank = LauncherRank(lookup).has_value();
  if (std::string job = LauncherJob(lookup).substr(0, 200); is_rank && !job.empty()) {
    const auto is_plain = [](char c) {
      return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || c == '.';
    };
    std::ranges::replace_if(job, std::not_fn(is_plain), '_');
    return job;
  }
  const time_t shared = is_rank ? ParentStart() : 0;
  return name_for_time((shared != 0 ? shared : time(nullptr)) * 1'000'000'000);
}

}  // namespace fleetprof::local
