// Changes to an input. The same seed gives the same change on every machine.

#ifndef FLEETPROF_TESTS_FUZZ_MUTATE_H_
#define FLEETPROF_TESTS_FUZZ_MUTATE_H_

#include <random>
#include <string>

#include "tests/fuzz/target.h"

namespace fleetprof::fuzz {

using Random = std::mt19937_64;

// Flips, cuts, repeats or inserts some bytes.
void MutateBytes(std::string& input, Random& random);

// Gives one number another value, often one at the edge of a type, and keeps the structure around it sound. In Protobuf
// it may instead change a string, or drop or repeat a field.
void MutateValue(std::string& input, Spelling spelling, Random& random);

}  // namespace fleetprof::fuzz

#endif  // FLEETPROF_TESTS_FUZZ_MUTATE_H_
