// Runs the least that a recorded scope can be, on request: two readings of the cycle counter and a 16-byte store.
//
// The order "touched" stores into memory that has been written before. "fresh" takes the page faults too.
#include <sys/mman.h>

#include <cstring>
#include <string>

#include "benchmarks/host.h"
#include "local/processor.h"

namespace {

struct Record {
  uint64_t start;
  uint64_t end;
};

bool Obey(const std::string& verb, const std::string& argument) {
  if (verb != "touched" && verb != "fresh") return false;
  const fleetprof::benchmarks::Load load(argument);
  const size_t bytes = load.count * load.threads * sizeof(Record);
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  if (verb == "touched") std::memset(memory, 1, bytes);
  fleetprof::benchmarks::TimeScopes(argument, [records = static_cast<Record*>(memory)](int64_t i) {
    records[i] = {fleetprof::processor::ReadCycles(), fleetprof::processor::ReadCycles()};
  });
  return munmap(memory, bytes) == 0;
}

}  // namespace

int main() { return fleetprof::benchmarks::TakeOrders(Obey); }
