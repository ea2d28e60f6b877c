// A run as a tar archive, of which any part can be read without making the rest.
#ifndef FLEETPROF_HUB_RUNS_ARCHIVE_H_
#define FLEETPROF_HUB_RUNS_ARCHIVE_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "client/store/store.h"
#include "hub/runs/catalog.h"

namespace fleetprof::hub {

// How much of a file is read from the logdir at once.
inline constexpr uint64_t kDownloadPieceBytes = uint64_t{4} << 20;

class Archive {
 public:
  // It unpacks to the folder RUN.
  Archive(client::Store& store, const Run& run);

  uint64_t size() const { return size_; }

  // Some bytes from an offset below the size. None if a file has shrunk meanwhile.
  absl::StatusOr<std::string> Read(uint64_t offset) const;

 private:
  struct Piece {
    std::string bytes;
    std::string path;  // In the store, in place of the bytes.
    uint64_t size = 0;
  };

  void Add(Piece piece);

  client::Store& store_;
  std::map<uint64_t, Piece> pieces_;  // By offset.
  uint64_t size_ = 0;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_RUNS_ARCHIVE_H_
