// What a fuzz target is. Each gives any bytes to a parser and to the code that uses its result, and aborts if something
// that must hold does not.
//
// fuzz_test.cc runs a few seeded mutations of each in the ordinary tests, and libfuzzer.cc runs them under libFuzzer.

#ifndef FLEETPROF_TESTS_FUZZ_TARGET_H_
#define FLEETPROF_TESTS_FUZZ_TARGET_H_

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace fleetprof::fuzz {

// How an input spells its numbers, so that a mutation can change one and leave the rest intact.
enum class Spelling : uint8_t { kText, kProtobuf, kStructs };

struct Target {
  std::string_view name;
  Spelling spelling;
  // Sound inputs, each of which is accepted.
  std::vector<std::string> (*seeds)();
  // Returns whether the product accepted the input.
  bool (*run)(std::string_view input);
};

extern const Target kXSpace, kJson, kRing, kIndex, kDevice, kTargets, kRpc, kHttp;

// Aborts, with the condition and whatever else tells of the cause.
#define FUZZ_CHECK(condition, ...) \
  ((condition) ? void() : ::fleetprof::fuzz::Fail(__FILE__, __LINE__, #condition __VA_OPT__(, ) __VA_ARGS__))
[[noreturn]] void Fail(const char* file, int line, const char* condition, std::string_view detail = "");

// Aborts unless the status is OK.
void MustSucceed(const absl::Status& status);

// Aborts unless the error blames the input, in words of a length that a person can read.
void MustNameACause(const absl::Status& error);

// A folder of this process's own, which goes when it exits.
const std::filesystem::path& Scratch();

// Puts the bytes in a file of that folder.
std::filesystem::path WriteScratch(std::string_view name, std::string_view bytes);
std::string ReadFile(const std::filesystem::path& path);

// An input of several pieces has this between them, which unlike a length survives a change to any of them.
inline constexpr std::string_view kBreak = "\n--8<--\n";
std::vector<std::string_view> Pieces(std::string_view input);

template <typename T>
std::string BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Fills a struct from the start of `input`, and takes that off. Where the input ends, the struct stays as it is.
template <typename T>
void TakeStruct(std::string_view& input, T& value) {
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&value), sizeof value));
}

}  // namespace fleetprof::fuzz

#endif  // FLEETPROF_TESTS_FUZZ_TARGET_H_
