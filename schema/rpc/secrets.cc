#include "schema/rpc/secrets.h"

#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace hone::rpc {
namespace {

constexpr long kDaySeconds = 86400;
// It is trusted by its fingerprint, which an end date would add nothing to.
constexpr long kValidDays = 20L * 365;

using Buffer = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

void require(bool done) {
  if (!done) fail("OpenSSL could not make a key, a certificate or a token");
}

Buffer buffer_of(std::string_view text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

template <class Write>
std::string written(const Write& write) {
  const Buffer buffer(BIO_new(BIO_s_mem()), BIO_free);
  require(write(buffer.get()) > 0);
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(buffer.get(), &data);
  return {data, size};
}

Key read_key(const std::string& text) {
  const auto no_password = [](char*, int, int, void*) { return -1; };
  Key key(PEM_read_bio_PrivateKey(buffer_of(text).get(), nullptr, no_password, nullptr),
          EVP_PKEY_free);
  if (!key) reject("the key is not a private key in PEM form, without a password");
  return key;
}

Certificate read_certificate(std::string_view text) {
  Certificate certificate(PEM_read_bio_X509(buffer_of(text).get(), nullptr, nullptr, nullptr),
                          X509_free);
  if (!certificate) reject("the certificate is not one in PEM form");
  return certificate;
}

std::string bare(const std::string& host) {
  return host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
}

bool is_numeric(const std::string& host) {
  return host.starts_with('[') || host.find_first_not_of("0123456789.") == std::string::npos;
}

}  // namespace

std::string random_secret() {
  std::array<unsigned char, 16> bytes{};
  require(RAND_bytes(bytes.data(), bytes.size()) == 1);
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

std::string secret_digest(std::string_view secret) {
  std::array<unsigned char, 32> bytes{};
  // Looking the algorithm up would take longer than using it.
  static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  require(EVP_Digest(secret.data(), secret.size(), bytes.data(), nullptr, sha256, nullptr) == 1);
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

std::string make_key() {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  require(key != nullptr);
  return written([&](BIO* to) {
    return PEM_write_bio_PrivateKey(to, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string make_certificate(const std::string& key, const std::vector<std::string>& hosts) {
  const Key own = read_key(key);
  const Certificate owner(X509_new(), X509_free);
  X509* made = owner.get();
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made),
                          std::stoull(random_secret().substr(0, 15), nullptr, 16));
  X509_gmtime_adj(X509_getm_notBefore(made), -kDaySeconds);
  X509_gmtime_adj(X509_getm_notAfter(made), kValidDays * kDaySeconds);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("hone-server"), -1, -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(made));
  X509_set_pubkey(made, own.get());
  std::vector<std::string> names(hosts.size());
  for (size_t i = 0; i < hosts.size(); ++i)
    names[i] = (is_numeric(hosts[i]) ? "IP:" : "DNS:") + bare(hosts[i]);
  const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, join(names, ",").c_str()),
      X509_EXTENSION_free);
  if (!extension) reject("a certificate cannot name the hosts {}", join(hosts, ", "));
  require(X509_add_ext(made, extension.get(), -1) == 1 &&
          X509_sign(made, own.get(), EVP_sha256()) > 0);
  return written([&](BIO* to) { return PEM_write_bio_X509(to, made); });
}

bool is_key_of(const std::string& key, const std::string& certificate) {
  return X509_check_private_key(read_certificate(certificate).get(), read_key(key).get()) == 1;
}

bool is_for_host(const std::string& certificate, const std::string& host) {
  const Certificate read = read_certificate(certificate);
  return (is_numeric(host) ? X509_check_ip_asc(read.get(), bare(host).c_str(), 0)
                           : X509_check_host(read.get(), host.c_str(), 0, 0, nullptr)) == 1;
}

std::string fingerprint_of(std::string_view certificate) {
  const Certificate read = read_certificate(certificate);
  return secret_digest(
      written([&](BIO* to) { return i2d_X509_PUBKEY_bio(to, X509_get_X509_PUBKEY(read.get())); }));
}

}  // namespace hone::rpc
