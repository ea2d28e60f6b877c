#include "agent/session/cgroup.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "local/registry.h"

namespace fleetprof::agent {
namespace {

// Version 1 spells "no limit" as a number near 2^63.
constexpr uint64_t kNoLimit = uint64_t{1} << 60;

std::optional<uint64_t> Number(std::string_view text) {
  uint64_t value = 0;
  return absl::SimpleAtoi(text, &value) && value < kNoLimit ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> ReadNumber(const std::string& path) { return Number(local::ReadSmallFile(path)); }

// The page cache, but not tmpfs, which the kernel cannot drop.
uint64_t DroppableBytes(const std::string& folder, const std::string& prefix) {
  uint64_t bytes = 0;
  for (const std::string_view line : absl::StrSplit(local::ReadSmallFile(folder + "/memory.stat"), '\n')) {
    const std::pair<std::string_view, std::string_view> stat = absl::StrSplit(line, ' ');
    if (stat.first == prefix + "inactive_file" || stat.first == prefix + "active_file") {
      bytes += Number(stat.second).value_or(0);
    }
  }
  return bytes;
}

std::optional<MemoryLimit> LimitOf(const std::string& folder) {
  std::optional<uint64_t> limit = ReadNumber(folder + "/memory.max");
  // Above memory.high the kernel slows the whole group down.
  if (const std::optional<uint64_t> high = ReadNumber(folder + "/memory.high"))
    limit = std::min(*high, limit.value_or(*high));
  const bool version1 = !limit;
  if (version1) limit = ReadNumber(folder + "/memory.limit_in_bytes");
  const std::optional<uint64_t> used = ReadNumber(folder + (version1 ? "/memory.usage_in_bytes" : "/memory.current"));
  struct stat status{};
  if (!limit || !used || stat(folder.c_str(), &status) != 0) return std::nullopt;
  const uint64_t droppable = std::min(*used, DroppableBytes(folder, version1 ? "total_" : ""));
  return MemoryLimit{absl::StrCat(status.st_ino), *limit, *used - droppable};
}

}  // namespace

std::vector<std::string> Cgroup::Folders(const std::string& controller) const {
  std::vector<std::string> folders;
  for (const std::string_view line : absl::StrSplit(local::ReadSmallFile(root_ + "/proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool version2 = fields[1].empty();
    if (!version2 && ("," + fields[1] + ",").find("," + controller + ",") == std::string::npos) continue;
    // A container may see its own group at the top, under none of these names.
    const std::string top = root_ + "/sys/fs/cgroup" + (version2 ? "" : "/" + controller);
    for (std::string path = fields[2]; path.size() > 1 && path.front() == '/'; path.resize(path.rfind('/'))) {
      folders.push_back(top + path);
    }
    folders.push_back(top);
  }
  return folders;
}

std::optional<MemoryLimit> Cgroup::Memory() const {
  const auto room = [](const MemoryLimit& group) {
    return group.limit_bytes - std::min(group.limit_bytes, group.used_bytes);
  };
  std::optional<MemoryLimit> tightest;
  for (const std::string& folder : Folders("memory")) {
    const std::optional<MemoryLimit> limit = LimitOf(folder);
    if (limit && (!tightest || room(*limit) < room(*tightest))) tightest = limit;
  }
  return tightest;
}

std::optional<double> Cgroup::Cores() const {
  const std::optional<trace::Throttling> throttling = Throttling();
  return throttling ? std::optional(throttling->cores) : std::nullopt;
}

std::optional<trace::Throttling> Cgroup::Throttling() const {
  std::optional<trace::Throttling> least;
  for (const std::string& folder : Folders("cpu")) {
    const std::pair<std::string, std::string> max = absl::StrSplit(local::ReadSmallFile(folder + "/cpu.max"), ' ');
    const bool version1 = max.first.empty();
    const std::optional<uint64_t> quota = version1 ? ReadNumber(folder + "/cpu.cfs_quota_us") : Number(max.first);
    const std::optional<uint64_t> period = version1 ? ReadNumber(folder + "/cpu.cfs_period_us") : Number(max.second);
    if (quota.value_or(0) == 0 || period.value_or(0) == 0) continue;
    const double cores = static_cast<double>(*quota) / static_cast<double>(*period);
    if (least && least->cores <= cores) continue;
    least = trace::Throttling{.cores = cores};
    for (const std::string_view line : absl::StrSplit(local::ReadSmallFile(folder + "/cpu.stat"), '\n')) {
      const std::pair<std::string_view, std::string_view> stat = absl::StrSplit(line, ' ');
      const auto value = static_cast<int64_t>(Number(stat.second).value_or(0));
      if (stat.first == "nr_periods") least->periods = value;
      if (stat.first == "nr_throttled") least->throttled_periods = value;
      if (stat.first == "throttled_time") least->throttled_ns = value;
      if (stat.first == "throttled_usec") least->throttled_ns = value * 1000;
    }
  }
  return least;
}

}  // namespace fleetprof::agent
