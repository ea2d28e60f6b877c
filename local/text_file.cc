#include "local/text_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace fleetprof::local {
namespace {

// PowerShell's ">" writes UTF-16. What needs two units is left out: no key or token has such a character.
std::string FromUtf16(std::string_view bytes, bool big_endian) {
  std::string text;
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    const auto byte = [&](bool high) { return static_cast<unsigned char>(bytes[high == big_endian ? 0 : 1]); };
    std::string character;
    if (absl::CUnescape(absl::StrFormat("\\u%02x%02x", byte(true), byte(false)), &character)) text += character;
  }
  return text;
}

}  // namespace

absl::StatusOr<std::string> ReadTextFile(const std::string& path, bool may_wait, size_t max_mib) {
  const std::string failure = absl::StrCat("cannot read ", path);
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | (may_wait ? 0 : O_NONBLOCK));
  if (fd < 0) return absl::ErrnoToStatus(errno == ENOTDIR ? ENOENT : errno, failure);
  const absl::Cleanup closer = [fd] { close(fd); };
  if (struct stat file{}; !may_wait && (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode))) {
    return absl::InvalidArgumentError(failure + ": it is not a regular file");
  }
  std::string bytes;
  std::array<char, 4096> block{};
  while (const ssize_t size = TEMP_FAILURE_RETRY(read(fd, block.data(), block.size()))) {
    if (size < 0) return absl::ErrnoToStatus(errno, failure);
    bytes.append(block.data(), static_cast<size_t>(size));
    if (bytes.size() > max_mib << 20) {
      return absl::InvalidArgumentError(absl::StrCat(failure, ": it is larger than ", max_mib, " MiB"));
    }
  }
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) bytes = FromUtf16(bytes, bytes[0] == '\xFE');
  return absl::StrReplaceAll(absl::StripPrefix(bytes, "\xEF\xBB\xBF"),
                             {{"\r\n", "\n"}, {"\r", "\n"}, {"\xC2\xA0", " "}});
}

}  // namespace fleetprof::local
