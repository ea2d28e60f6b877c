#include "local/launcher.h"

#include <map>

#include "gtest/gtest.h"

namespace fleetprof::local {
namespace {

VariableLookup Variables(std::map<std::string, std::string> values) {
  return [values = std::move(values)](const char* name) {
    const auto value = values.find(name);
    return value != values.end() ? value->second.c_str() : nullptr;
  };
}

TEST(Launcher, ReadsEachLaunchersRank) {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    EXPECT_EQ(LauncherRank(Variables({{name, "12"}})), 12) << name;
  }
  EXPECT_EQ(LauncherRank(Variables({})), std::nullopt);
}

TEST(Launcher, TheInnermostLauncherWins) {
  EXPECT_EQ(LauncherRank(Variables({{"RANK", "9"}, {"SLURM_PROCID", "1"}})), 9);
  EXPECT_EQ(LauncherRank(Variables({{"RANK", "-1"}, {"PMI_RANK", "2nd"}, {"SLURM_PROCID", "1"}})), 1);
}

TEST(Launcher, NamesTheJob) {
  EXPECT_EQ(LauncherJob(Variables({{"SLURM_JOB_ID", "47"}, {"SLURM_STEP_ID", "2"}})), "slurm-47.2");
  EXPECT_EQ(LauncherJob(Variables({{"TORCHELASTIC_RUN_ID", "none"}})), "");
  EXPECT_EQ(LauncherJob(Variables({{"SLURM_JOB_ID", "47"}, {"OMPI_COMM_WORLD_RANK", "0"}, {"PMIX_NAMESPACE", "n@1"}})),
            "mpi-n@1");
}

TEST(Launcher, ARunIsOneFolderName) {
  const auto by_time = [](int64_t) { return std::string("time"); };
  EXPECT_EQ(DefaultRunName(Variables({{"RANK", "0"}, {"TORCHELASTIC_RUN_ID", "../a b"}}), by_time), "torchrun-.._a_b");
  EXPECT_EQ(DefaultRunName(Variables({{"SLURM_JOB_ID", "47"}}), by_time), "time");
}

TEST(Launcher, ReadsTheRankInATitle) {
  EXPECT_EQ(TitleRank("VLLM::Worker_TP3_EP3"), 3);
  EXPECT_EQ(TitleRank("sglang::scheduler_TP1"), 1);
  EXPECT_EQ(TitleRank("VLLM::Worker_DP1_TP0"), std::nullopt);
  EXPECT_EQ(TitleRank("python serve.py"), std::nullopt);
}

}  // namespace
}  // namespace fleetprof::local
