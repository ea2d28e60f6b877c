#include "tests/fuzz/mutate.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "trace/model/wire.h"

namespace fleetprof::fuzz {
namespace {

namespace wire = trace::wire;

uint64_t AnotherNumber(uint64_t old, Random& random) {
  const uint64_t nudge = random() % 3 - 1;
  uint64_t number = 0;
  switch (random() % 5) {
    case 0:
      return old + (random() % 65 - 32);
    case 1:
      return random() % 20;
    case 2:
      number = uint64_t{1} << std::array{7, 8, 15, 16, 31, 32, 53, 61, 62, 63, 63, 63}[random() % 12];
      break;
    case 3:
      number = uint64_t{1} << random() % 64;
      break;
    default:
      // The longest time in a trace, in nanoseconds or a coarser unit.
      number = 4'000'000'000'000'000'000 / std::array<uint64_t, 4>{1, 2, 1000, 2000}[random() % 4];
  }
  return (random() % 4 == 0 ? -number : number) + nudge;
}

void MutateText(std::string& text, Random& random) {
  constexpr const char* kDigits = "0123456789";
  const size_t begin = text.find_first_of(kDigits, random() % text.size());
  if (begin == std::string::npos) return;
  const size_t size = std::min(text.find_first_not_of(kDigits, begin), text.size()) - begin;
  const uint64_t number = AnotherNumber(std::strtoull(&text[begin], nullptr, 10), random);
  text.replace(begin, size, random() % 8 == 0 ? std::to_string(number) : std::to_string(static_cast<int64_t>(number)));
}

void MutateStructs(std::string& bytes, Random& random) {
  const size_t width = size_t{8} >> random() % 6 / 2;
  const size_t at = random() % bytes.size() / width * width;
  const size_t size = std::min(width, bytes.size() - at);
  uint64_t number = 0;
  std::memcpy(&number, &bytes[at], size);
  number = AnotherNumber(number, random);
  std::memcpy(&bytes[at], &number, size);
}

// Takes whatever does not parse for a string.
void MutateMessage(std::string& bytes, Random& random) {
  if (bytes.empty()) return MutateBytes(bytes, random);
  // A field is as likely as it is long.
  const char* const wanted = bytes.data() + random() % bytes.size();
  wire::Reader reader(bytes);
  const char* begin = bytes.data();
  while (reader.Next() && reader.position() <= wanted) begin = reader.position();
  if (!reader.ok()) return random() % 4 == 0 ? MutateBytes(bytes, random) : MutateText(bytes, random);
  const std::string old(begin, reader.position());
  const auto field = static_cast<int>(reader.tag() >> 3);
  std::string changed;
  if (const uint64_t choice = random() % 24; choice < 2) {
    changed = choice == 0 ? "" : old + old;
  } else if ((reader.tag() & 7) == wire::kBytes) {
    std::string inner(reader.bytes());
    MutateMessage(inner, random);
    wire::PutBytes(changed, field, inner);
  } else {
    const auto put = (reader.tag() & 7) == wire::kVarint ? wire::PutNumber : wire::PutFixed64;
    put(changed, field, AnotherNumber(reader.number(), random));
  }
  bytes.replace(static_cast<size_t>(begin - bytes.data()), old.size(), changed);
}

}  // namespace

void MutateBytes(std::string& input, Random& random) {
  const size_t at = random() % (input.size() + 1);
  const size_t size = 1 + random() % 24;
  const auto byte = static_cast<char>(random());
  switch (at == input.size() ? 0 : random() % 5) {
    case 0:
      input.insert(at, size, byte);
      break;
    case 1:
      input[at] = byte;
      break;
    case 2:
      input.erase(at, size);
      break;
    case 3:
      input.insert(random() % input.size(), input.substr(at, 8 * size));
      break;
    default:
      input.resize(at);
  }
}

void MutateValue(std::string& input, Spelling spelling, Random& random) {
  if (input.empty()) return;
  if (spelling == Spelling::kText) MutateText(input, random);
  if (spelling == Spelling::kProtobuf) MutateMessage(input, random);
  if (spelling == Spelling::kStructs) MutateStructs(input, random);
}

}  // namespace fleetprof::fuzz
