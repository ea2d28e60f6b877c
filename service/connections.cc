#include "service/connections.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace fleetprof::service {

std::string PeerOf(int fd) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (getpeername(fd, reinterpret_cast<sockaddr*>(&address), &size) != 0) return "";
  if (address.ss_family == AF_UNIX) return "unix:";
  sockaddr_in v4{};
  sockaddr_in6 v6{};
  std::memcpy(&v4, &address, sizeof v4);
  std::memcpy(&v6, &address, sizeof v6);
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (address.ss_family == AF_INET6) {
    if (!IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) {
      inet_ntop(AF_INET6, &v6.sin6_addr, text.data(), text.size());
      const std::string zone = v6.sin6_scope_id != 0 ? absl::StrCat("%25", v6.sin6_scope_id) : "";
      return absl::StrCat("ipv6:%5B", text.data(), zone, "%5D:", ntohs(v6.sin6_port));
    }
    std::memcpy(&v4.sin_addr, &v6.sin6_addr.s6_addr[12], sizeof v4.sin_addr);
  }
  inet_ntop(AF_INET, &v4.sin_addr, text.data(), text.size());
  return absl::StrCat("ipv4:", text.data(), ":", ntohs(v4.sin_port));
}

bool Connections::Connection::IsAt(int descriptor) const {
  struct stat socket{};
  return fstat(descriptor, &socket) == 0 && socket.st_dev == device && socket.st_ino == inode;
}

// Through a copy, because gRPC may close the descriptor at any time, and something else may then get its number.
void Connections::Connection::Shut() const {
  const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) return;
  if (IsAt(copy)) shutdown(copy, SHUT_RDWR);
  close(copy);
}

bool Connections::Add(int fd, std::string peer, bool admitted) {
  struct stat socket{};
  if (fstat(fd, &socket) != 0) return false;
  const std::scoped_lock lock(mutex_);
  std::erase_if(open_,
                [&](const Connection& old) { return old.fd == fd || (open_.size() >= limit_ && !old.IsAt(old.fd)); });
  if (open_.size() >= limit_) {
    const auto stranger = std::ranges::find(open_, false, &Connection::admitted);
    if (stranger == open_.end()) return false;
    stranger->Shut();
    open_.erase(stranger);
  }
  open_.push_back({fd, socket.st_dev, socket.st_ino, std::move(peer), admitted});
  return true;
}

void Connections::NoteAdmitted(std::string_view peer) {
  const std::scoped_lock lock(mutex_);
  for (Connection& connection : open_) connection.admitted |= connection.peer == peer;
}

}  // namespace fleetprof::service
