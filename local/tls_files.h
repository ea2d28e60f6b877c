// Gives gRPC the TLS files of an agent or a client, as they are rotated.
//
//   TlsFiles files(chain_file, key_file, authorities_file);
//   if (files.Refresh().ok()) options.set_root_certificate_provider(files.provider());
//
// Nothing polls: whoever is about to make or take a connection refreshes. Thread-safe.
#ifndef FLEETPROF_LOCAL_TLS_FILES_H_
#define FLEETPROF_LOCAL_TLS_FILES_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "grpcpp/security/tls_certificate_provider.h"
#include "local/credentials.h"

namespace fleetprof::local {

class TlsFiles {
 public:
  using Provider = std::shared_ptr<grpc::experimental::InMemoryCertificateProvider>;

  // A file that is not needed has an empty name.
  TlsFiles(std::string chain_file, std::string key_file, std::string authorities_file);

  // Reads the files, and hands on what has changed. What is bad now, such as a key whose certificate is yet to come, is
  // returned as the error, and its last good version stays in use.
  absl::Status Refresh(bool may_wait = false);

  // Whether every file has had a good version.
  bool usable() const { return usable_; }

  const Provider& provider() const { return provider_; }

 private:
  absl::Status RefreshIdentity(bool may_wait);
  absl::Status RefreshAuthorities(bool may_wait);

  const std::string chain_file_;
  const std::string key_file_;
  const std::string authorities_file_;
  Provider provider_;

  std::mutex mutex_;
  KeyPair pair_in_use_;
  std::string authorities_in_use_;
  std::atomic<bool> usable_ = false;
};

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_TLS_FILES_H_
