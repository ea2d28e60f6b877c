#include "hub/http/certificate.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "local/openssl.h"

namespace fleetprof::hub {
namespace {

// The pair has been checked, so its key needs no passphrase. Null if OpenSSL refuses it all the same.
std::shared_ptr<SSL_CTX> Hold(const local::KeyPair& pair) {
  const std::shared_ptr<SSL_CTX> holder(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  const local::Owned<BIO, BIO_free_all> chain(BIO_new_mem_buf(pair.chain.data(), static_cast<int>(pair.chain.size())));
  const local::Owned<BIO, BIO_free_all> key_text(BIO_new_mem_buf(pair.key.data(), static_cast<int>(pair.key.size())));
  const auto next = [&] {
    return local::Owned<X509, X509_free>(PEM_read_bio_X509(chain.get(), nullptr, nullptr, nullptr));
  };
  if (!holder || !chain || !key_text) return nullptr;
  const local::Owned<EVP_PKEY, EVP_PKEY_free> key(PEM_read_bio_PrivateKey(key_text.get(), nullptr, nullptr, nullptr));
  bool held =
      SSL_CTX_use_certificate(holder.get(), next().get()) == 1 && SSL_CTX_use_PrivateKey(holder.get(), key.get()) == 1;
  while (const auto issuer = next()) held = held && SSL_CTX_add1_chain_cert(holder.get(), issuer.get()) == 1;
  ERR_clear_error();
  return held ? holder : nullptr;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Certificate>> Certificate::Open(std::string chain_file, std::string key_file) {
  auto certificate = std::make_shared<Certificate>();
  std::error_code ignored;
  certificate->renewable_ =
      std::filesystem::is_regular_file(chain_file, ignored) && std::filesystem::is_regular_file(key_file, ignored);
  certificate->chain_file_ = std::move(chain_file);
  certificate->key_file_ = std::move(key_file);
  if (absl::Status read = certificate->Refresh(); !read.ok()) return read;
  return certificate;
}

void Certificate::ServeOn(SSL_CTX* server) {
  const auto choose = [](SSL* connection, int* /*alert*/, void* context) {
    auto& self = *static_cast<Certificate*>(context);
    const std::scoped_lock lock(self.mutex_);
    return SSL_set_SSL_CTX(connection, self.holder_.get()) != nullptr ? SSL_CLIENT_HELLO_SUCCESS
                                                                      : SSL_CLIENT_HELLO_ERROR;
  };
  SSL_CTX_set_client_hello_cb(server, choose, this);
}

absl::Status Certificate::Refresh() {
  const bool first = holder_ == nullptr;
  if (!first && !renewable_) return absl::OkStatus();
  absl::StatusOr<local::KeyPair> pair = local::ReadKeyPair(chain_file_, key_file_, /*may_wait=*/first);
  if (!pair.ok() || (!first && *pair == pair_)) return pair.status();
  if (absl::Status usable = local::CheckKeyPair(*pair, chain_file_, key_file_); !usable.ok()) return usable;
  std::shared_ptr<SSL_CTX> holder = Hold(*pair);
  if (holder == nullptr) return absl::InvalidArgumentError(absl::StrCat("TLS cannot use ", chain_file_));
  pair_ = *std::move(pair);
  const std::scoped_lock lock(mutex_);
  holder_ = std::move(holder);
  return absl::OkStatus();
}

}  // namespace fleetprof::hub
