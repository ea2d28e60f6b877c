// How the agents on one machine are found: each keeps a socket and a small record in its user's runtime folder.
//
//   for (const Registration& agent : ListAgents(RuntimeFolder())) Dial("unix:" + agent.socket_path);
//
// An agent's files are called KEY.sock, KEY.agent and, while it holds memory for a trace, KEY.budget. The key is
// PID-NAMESPACE, since containers that share the folder may each have a process 1.
#ifndef FLEETPROF_LOCAL_REGISTRY_H_
#define FLEETPROF_LOCAL_REGISTRY_H_

#include <sys/un.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fleetprof::local {

// FLEETPROF_RUNTIME_DIR, else /dev/shm/fleetprof-UID, else /tmp/fleetprof-UID where /dev/shm cannot be written.
std::string RuntimeFolder();

// Creates the folder if need be. Returns why it cannot be trusted or used, or "" if it can.
std::string PrepareRuntimeFolder(const std::string& folder);

// The key of a process in the caller's PID namespace.
std::string ProcessKey(int64_t pid);

struct Registration {
  std::string key;
  int64_t pid = 0;      // As the process itself sees it.
  std::string command;  // The program and its script or module, at the time it started.
  std::string listen;   // The TCP address that it owns or shares, if any.
  std::string network;  // Tells network namespaces apart, in which equal addresses are different ports.
  std::string version;
  std::string socket_path;  // Not stored: follows from the key.
};

std::string SocketPath(const std::string& folder, std::string_view key);
std::string BudgetPath(const std::string& folder, std::string_view key);

// Writes the record whole or not at all. Call it once the socket is bound. Returns false and sets errno on failure.
bool Register(const std::string& folder, const Registration& agent);

// Removes all of an agent's files.
void Unregister(const std::string& folder, std::string_view key);

// The live agents, in order of pid. Wakes none of them, and removes the files of those that are gone.
std::vector<Registration> ListAgents(const std::string& folder);

// Fills in a socket address. False if the path is too long for one.
bool UnixAddress(const std::string& path, sockaddr_un& address);

// This process's program and, for an interpreter, its script or module. Other arguments may hold secrets.
std::string OwnCommand();
std::string DescribeCommand(const std::vector<std::string>& arguments);

// The inode of one of this process's namespaces ("pid", "net"), or "0" without /proc.
std::string NamespaceId(const char* kind);

// The first 64 KiB of a file, or "" if it cannot be read. For /proc and for records.
std::string ReadSmallFile(const std::string& path);

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_REGISTRY_H_
