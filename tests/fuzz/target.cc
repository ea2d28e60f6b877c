#include "tests/fuzz/target.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "absl/strings/str_split.h"

namespace fleetprof::fuzz {

void Fail(const char* file, int line, const char* condition, std::string_view detail) {
  std::fprintf(stderr, "%s:%d: this does not hold: %s\n%s\n", file, line, condition,
               std::string(detail.substr(0, 2000)).c_str());
  std::abort();
}

void MustSucceed(const absl::Status& status) { FUZZ_CHECK(status.ok(), status.ToString()); }

void MustNameACause(const absl::Status& error) {
  FUZZ_CHECK(!error.ok() && !absl::IsInternal(error) && !absl::IsUnknown(error), error.ToString());
  FUZZ_CHECK(error.message().size() >= 8 && error.message().size() <= 1000, error.ToString());
}

const std::filesystem::path& Scratch() {
  static const struct Folder {
    Folder() {
      std::string pattern = std::filesystem::temp_directory_path() / "fleetprof-fuzz-XXXXXX";
      FUZZ_CHECK(mkdtemp(pattern.data()) != nullptr, pattern);
      path = pattern;
    }
    ~Folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
    std::filesystem::path path;
  } folder;
  return folder.path;
}

std::filesystem::path WriteScratch(std::string_view name, std::string_view bytes) {
  std::filesystem::path path = Scratch() / name;
  std::filesystem::create_directories(path.parent_path());
  // Some file systems write a file out at once if it was cut to nothing first.
  std::filesystem::remove(path);
  FUZZ_CHECK(std::ofstream(path, std::ios::binary) << bytes << std::flush, path.native());
  return path;
}

std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

std::vector<std::string_view> Pieces(std::string_view input) { return absl::StrSplit(input, kBreak); }

}  // namespace fleetprof::fuzz
