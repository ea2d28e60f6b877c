#include "agent/loader/listeners.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

#include "local/version.h"

namespace fleetprof::loader {
namespace {

constexpr int kSocketType = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr int kBacklog = 128;

// An owner that exits lets go of the FIFO and the port one after the other, so the port is tried for a while.
constexpr int kTriesAtStart = 5;
constexpr int kTriesLater = 1000;
constexpr useconds_t kPauseBetweenTries = 2000;

constexpr std::chrono::microseconds kSettleTime(100'000);

Descriptor OpenFifo(const std::string& path, int mode) {
  return Descriptor::Adopt(open(path.c_str(), mode | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
}

bool HasHungUp(const Descriptor& fifo) {
  pollfd watched{.fd = fifo.fd()};
  return !fifo || poll(&watched, 1, 0) != 0;
}

void SwitchOn(int fd, int level, int option) {
  const int on = 1;
  setsockopt(fd, level, option, &on, sizeof on);
}

}  // namespace

Listeners::Listeners(std::string folder, std::string key, std::optional<local::ListenAddress> address)
    : folder_(std::move(folder)),
      registration_{.key = std::move(key),
                    .pid = getpid(),
                    .command = local::OwnCommand(),
                    .listen = address ? address->text : "",
                    .network = local::NamespaceId("net"),
                    .version = kVersion},
      address_(std::move(address)),
      first_user_(geteuid()) {}

bool Listeners::Open(const Complain& complain) {
  OpenLocal(complain);
  ContendForPort(kTriesAtStart, complain);
  return !Descriptors().empty();
}

void Listeners::OpenLocal(const Complain& complain) {
  if (folder_.empty()) return;
  const std::string path = local::SocketPath(folder_, registration_.key);
  sockaddr_un address{};
  errno = ENAMETOOLONG;
  if (local::UnixAddress(path, address)) local_ = Descriptor::Adopt(socket(AF_UNIX, kSocketType, 0));
  if (local_) {
    unlink(path.c_str());  // Left by this process before an exec, or by an earlier one with its pid.
    unlink(local::BudgetPath(folder_, registration_.key).c_str());
    if (fchmod(local_.fd(), 0600) == 0 &&
        bind(local_.fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
        listen(local_.fd(), kBacklog) == 0 && local::Register(folder_, registration_)) {
      return;
    }
  }
  const std::string cause = std::strerror(errno);
  if (local_) unlink(path.c_str());
  local_.Close();
  complain("cannot make a socket in " + folder_ + ": " + cause + ". Set FLEETPROF_RUNTIME_DIR to another folder.");
}

// Returns 0 or an errno.
int Listeners::TryPort() {
  port_ = Descriptor::Adopt(socket(address_->socket.ss_family, kSocketType, 0));
  if (port_) SwitchOn(port_.fd(), SOL_SOCKET, SO_REUSEADDR);
  if (port_ && bind(port_.fd(), reinterpret_cast<const sockaddr*>(&address_->socket), address_->socket_size) == 0 &&
      listen(port_.fd(), kBacklog) == 0) {
    return 0;
  }
  const int error = errno;
  port_.Close();
  return error;
}

void Listeners::ContendForPort(int tries, const Complain& complain) {
  if (!address_) return;
  const std::string path = folder_.empty() ? "" : folder_ + "/port-" + registration_.network + "-" + address_->text;
  mkfifo(path.c_str(), 0600);
  int error = EADDRINUSE;
  for (int attempt = 0; attempt < tries && error == EADDRINUSE; ++attempt) {
    fifo_.Close();
    if (attempt > 0) usleep(kPauseBetweenTries);
    // The FIFO comes before the port, so that an owner is never seen without it.
    Descriptor writer = OpenFifo(path, O_RDWR);
    if (error = TryPort(); error == 0) {
      fifo_ = writer;
      return;
    }
    // A reader is told of a hang-up only if it has seen a writer, so it is opened before ours closes.
    fifo_ = OpenFifo(path, O_RDONLY);
    writer.Close();
    if (error == EADDRINUSE && !HasHungUp(fifo_)) return;
  }
  // This reader has seen no writer. It sleeps until some later agent has come and gone.
  fifo_.Close();
  if (error == EADDRINUSE) fifo_ = OpenFifo(path, O_RDONLY);
  if (std::exchange(complained_of_port_, true)) return;
  complain("cannot listen on " + address_->text + ": " +
           (error == EADDRINUSE ? "another program has that port" : std::strerror(error)) + ". The program runs on" +
           (local_ ? ", and can be captured on this machine: see `fleetprof list`." : "."));
}

void Listeners::WaitForCaller(const Complain& complain) {
  while (true) {
    // The owner's FIFO never has news. But poll holds on to its files, so both stay open until we can reopen them.
    std::array<pollfd, 3> watched = {{{local_.fd(), POLLIN, 0}, {port_.fd(), POLLIN, 0}, {fifo_.fd(), 0, 0}}};
    const auto settled = std::chrono::steady_clock::now() + kSettleTime;
    const bool port_was_lost = port_.IsLost() || fifo_.IsLost();
    if (!local_.IsLost() && !port_was_lost && poll(watched.data(), watched.size(), -1) < 0) usleep(kSettleTime.count());
    const bool lost_local = local_.IsLost();
    const bool lost_port = port_.IsLost() || fifo_.IsLost();
    // A daemon that has just closed everything expects its next files to get the lowest numbers.
    if ((lost_local || lost_port) && std::chrono::steady_clock::now() < settled) usleep(kSettleTime.count());
    if (lost_local) {
      local_.Close();
      OpenLocal(complain);
    }
    if (lost_port || watched[2].revents != 0) {
      port_.Close();
      // Those who have given up on a stranger try only once, or they would wake each other for ever.
      ContendForPort(complained_of_port_ ? 1 : kTriesLater, complain);
      if (!port_ && complained_of_port_) fifo_.Close();
    }
    if ((watched[0].revents | watched[1].revents) != 0) return;
  }
}

int Listeners::Accept() {
  constexpr int kFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
  for (const Descriptor* listener : {&local_, &port_}) {
    if (!*listener || listener->IsLost()) continue;
    const int fd = accept4(listener->fd(), nullptr, nullptr, kFlags);
    // Out of descriptors or memory. The caller stays queued, and would wake us again at once.
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) usleep(kSettleTime.count());
    if (fd < 0) continue;
    if (listener == &port_) {
      SwitchOn(fd, IPPROTO_TCP, TCP_NODELAY);
      return fd;
    }
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        (peer.uid == 0 || peer.uid == geteuid() || peer.uid == first_user_)) {
      return fd;
    }
    close(fd);
  }
  return -1;
}

std::vector<int> Listeners::Descriptors() const {
  std::vector<int> fds;
  for (const Descriptor& descriptor : {local_, port_, fifo_}) {
    if (descriptor && !descriptor.IsLost()) fds.push_back(descriptor.fd());
  }
  return fds;
}

void Listeners::Close() {
  local_.Close();
  port_.Close();
  fifo_.Close();
}

}  // namespace fleetprof::loader
