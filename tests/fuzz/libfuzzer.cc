// Runs one target under libFuzzer, which has the program's main. tests/soak/fuzz.py sets the variables.
//
//   FLEETPROF_FUZZ_TARGET   the target's name. Without it, the program lists them
//   FLEETPROF_FUZZ_FOLDER   gets the seeds, in seeds/, and `blocks`: a 32-bit place for each counter, which holds the
//                           address of a basic block that has counted there, or 0
//
// libFuzzer expects Clang's counters. GCC only calls a function in each basic block, which here counts by a hash of its
// caller, in the section that libFuzzer keeps for such extra counters.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "tests/fuzz/all.h"
#include "tests/fuzz/mutate.h"

namespace fleetprof::fuzz {
namespace {

constexpr int kCounterBits = 18;
constexpr size_t kCounters = size_t{1} << kCounterBits;

[[gnu::section("__libfuzzer_extra_counters"), gnu::aligned(64), gnu::used]] uint8_t counters[kCounters];
uint32_t* blocks = nullptr;
const Target* chosen = nullptr;

void Prepare(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder / "seeds");
  int number = 0;
  for (const std::string& seed : chosen->seeds())
    std::ofstream(folder / "seeds" / std::to_string(number++), std::ios::binary) << seed;
  // A mapping is up to date however the process ends.
  const int fd = open((folder / "blocks").c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  FUZZ_CHECK(fd >= 0 && ftruncate(fd, kCounters * sizeof *blocks) == 0, folder.native());
  void* const mapped = mmap(nullptr, kCounters * sizeof *blocks, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  FUZZ_CHECK(mapped != MAP_FAILED);
  close(fd);
  blocks = static_cast<uint32_t*>(mapped);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

extern const char __executable_start[];
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// libFuzzer's own function of this name only refuses to run, so the linker sends the calls here. It must call nothing,
// since any template may be an instrumented copy.
[[gnu::no_sanitize("address", "undefined")]] void __wrap___sanitizer_cov_trace_pc() {
  const auto block = static_cast<uint32_t>(static_cast<const char*>(__builtin_return_address(0)) - __executable_start);
  const uint32_t place = block * 0x9E3779B1U >> (32 - kCounterBits);
  if (counters[place] == 0 && blocks != nullptr) blocks[place] = block;
  if (counters[place] != UINT8_MAX) ++counters[place];
}

// GCC also reports comparisons of floating-point numbers, for which libFuzzer has no use.
void __sanitizer_cov_trace_cmpf(float, float) {}
void __sanitizer_cov_trace_cmpd(double, double) {}

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  WorkForTheHubIfAsked(*argc, *argv);
  const char* const name = std::getenv("FLEETPROF_FUZZ_TARGET");
  for (const Target* target : kAll) {
    if (name == nullptr) std::puts(std::string(target->name).c_str());
    if (name != nullptr && target->name == name) chosen = target;
  }
  if (name == nullptr) std::exit(0);
  FUZZ_CHECK(chosen != nullptr, name);
  if (const char* const folder = std::getenv("FLEETPROF_FUZZ_FOLDER")) Prepare(folder);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  if (seed % 2 == 0) return LLVMFuzzerMutate(data, size, max_size);
  Random random(seed);
  std::string input(reinterpret_cast<const char*>(data), size);
  MutateValue(input, chosen->spelling, random);
  return input.copy(reinterpret_cast<char*>(data), max_size);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace fleetprof::fuzz
