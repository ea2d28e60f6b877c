#include "hub/runs/archive.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace fleetprof::hub {
namespace {

constexpr size_t kBlock = 512;

std::string Padding(uint64_t size) { return std::string(-size % kBlock, '\0'); }

// A ustar header. The name and the size that count are in the pax records before it.
std::string Header(char type, std::string_view name, uint64_t size, int64_t unix_seconds) {
  constexpr uint64_t kLargestOctal = 077777777777;
  std::string block(kBlock, '\0');
  const auto put = [&](size_t at, std::string_view text) { block.replace(at, text.size(), text); };
  put(0, name.substr(0, 100));
  put(100, "0000644");
  put(108, "0000000");
  put(116, "0000000");
  put(124, absl::StrFormat("%011o", std::min(size, kLargestOctal)));
  put(136, absl::StrFormat("%011o", std::clamp<int64_t>(unix_seconds, 0, kLargestOctal)));
  put(148, "        ");
  block[156] = type;
  put(257, "ustar");
  put(263, "00");
  const auto add = [](unsigned sum, char byte) { return sum + static_cast<unsigned char>(byte); };
  put(148, absl::StrFormat("%06o%c", std::accumulate(block.begin(), block.end(), 0U, add), '\0'));
  return block;
}

// It begins with its own length, digits included.
std::string PaxRecord(std::string_view key, std::string_view value) {
  const std::string rest = absl::StrCat(" ", key, "=", value, "\n");
  size_t length = rest.size();
  while (length != rest.size() + std::to_string(length).size()) ++length;
  return absl::StrCat(length, rest);
}

}  // namespace

Archive::Archive(client::Store& store, const Run& run) : store_(store) {
  for (const client::StoreEntry& file : run.contents->files) {
    const std::string name = absl::StrCat(run.name, "/", file.name);
    const std::string records = PaxRecord("path", name) + PaxRecord("size", std::to_string(file.bytes));
    const int64_t seconds = file.modified_unix_ns / 1'000'000'000;
    Add({absl::StrCat(Header('x', "pax", records.size(), seconds), records, Padding(records.size()),
                      Header('0', name, file.bytes, seconds))});
    Add({.path = absl::StrCat(client::RunPath(run.name), "/", file.name), .size = file.bytes});
    Add({Padding(file.bytes)});
  }
  Add({std::string(2 * kBlock, '\0')});
}

void Archive::Add(Piece piece) {
  piece.size += piece.bytes.size();
  const uint64_t offset = std::exchange(size_, size_ + piece.size);
  pieces_[offset] = std::move(piece);
}

absl::StatusOr<std::string> Archive::Read(uint64_t offset) const {
  const auto& [begin, piece] = *std::prev(pieces_.upper_bound(offset));
  if (piece.path.empty()) return piece.bytes.substr(offset - begin);
  return store_.Read(piece.path, offset - begin, std::min(kDownloadPieceBytes, begin + piece.size - offset));
}

}  // namespace fleetprof::hub
