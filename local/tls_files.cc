#include "local/tls_files.h"

#include <utility>
#include <vector>

#include "local/openssl.h"

namespace fleetprof::local {

TlsFiles::TlsFiles(std::string chain_file, std::string key_file, std::string authorities_file)
    : chain_file_(std::move(chain_file)),
      key_file_(std::move(key_file)),
      authorities_file_(std::move(authorities_file)) {
  InitOpenSsl();
  provider_ = std::make_shared<Provider::element_type>();
}

absl::Status TlsFiles::RefreshIdentity(bool may_wait) {
  absl::StatusOr<KeyPair> pair = ReadKeyPair(chain_file_, key_file_, may_wait);
  if (!pair.ok() || *pair == pair_in_use_) return pair.status();
  absl::Status status = CheckKeyPair(*pair, chain_file_, key_file_);
  const std::vector<grpc::experimental::IdentityKeyOrSignerCertPair> pairs = {{pair->key, pair->chain}};
  if (status.ok()) status = provider_->UpdateIdentityKeyCertPair(pairs);
  if (status.ok()) pair_in_use_ = *std::move(pair);
  return status;
}

absl::Status TlsFiles::RefreshAuthorities(bool may_wait) {
  absl::StatusOr<std::string> pem = ReadAuthorities(authorities_file_, may_wait);
  if (!pem.ok() || *pem == authorities_in_use_) return pem.status();
  absl::Status status = CheckAuthorities(*pem, authorities_file_);
  if (status.ok()) status = provider_->UpdateRoot(*pem);
  if (status.ok()) authorities_in_use_ = *std::move(pem);
  return status;
}

absl::Status TlsFiles::Refresh(bool may_wait) {
  const std::scoped_lock lock(mutex_);
  absl::Status status;
  if (!chain_file_.empty()) status.Update(RefreshIdentity(may_wait));
  if (!authorities_file_.empty()) status.Update(RefreshAuthorities(may_wait));
  usable_ = chain_file_.empty() == pair_in_use_.key.empty() && authorities_file_.empty() == authorities_in_use_.empty();
  return status;
}

}  // namespace fleetprof::local
