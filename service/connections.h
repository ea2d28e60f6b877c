// Keeps the number of open connections within a limit.
//
// gRPC closes them without telling, so each is known by its socket's inode. When there is no room, the oldest one that
// has never had a call admitted gives way, so that strangers who only hold connections open keep nobody out.
// Thread-safe.
#ifndef FLEETPROF_SERVICE_CONNECTIONS_H_
#define FLEETPROF_SERVICE_CONNECTIONS_H_

#include <sys/types.h>

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace fleetprof::service {

// The other end of a socket, as gRPC spells it: "ipv4:192.0.2.1:80", "ipv6:%5B::1%5D:80", "unix:". Empty if it has
// gone.
std::string PeerOf(int fd);

// 127.0.0.1 or ::1. The sidecars of service meshes bring in outsiders from the other loopback addresses.
inline bool IsLoopback(std::string_view peer) {
  return peer.starts_with("ipv4:127.0.0.1:") || peer.starts_with("ipv6:%5B::1%5D:");
}

inline bool IsLocalSocket(std::string_view peer) { return peer.starts_with("unix"); }

class Connections {
 public:
  explicit Connections(size_t limit) : limit_(limit) {}

  // False if there is no room. Call it before gRPC has the socket.
  bool Add(int fd, std::string peer, bool admitted);

  void NoteAdmitted(std::string_view peer);

 private:
  struct Connection {
    bool IsAt(int descriptor) const;
    void Shut() const;

    int fd;
    dev_t device;
    ino_t inode;
    std::string peer;
    bool admitted;
  };

  const size_t limit_;
  std::mutex mutex_;
  std::vector<Connection> open_;  // Oldest first, with some that have closed.
};

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_CONNECTIONS_H_
