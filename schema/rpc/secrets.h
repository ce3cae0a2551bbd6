// Tokens, keys and certificates. The last two are PEM texts.
#pragma once

#include <string>
#include <vector>

namespace hone::rpc {

// 128 random bits, in hexadecimal.
std::string random_secret();
// SHA-256, in hexadecimal. A random secret needs neither salt nor stretching.
std::string secret_digest(std::string_view secret);

std::string make_key();
// Signed by itself. `hosts` are as check_host() takes them.
std::string make_certificate(const std::string& key, const std::vector<std::string>& hosts);

// These reject what they cannot read.
bool is_key_of(const std::string& key, const std::string& certificate);
bool is_for_host(const std::string& certificate, const std::string& host);
// The digest of its public key, which stays the same when it is issued again.
std::string fingerprint_of(std::string_view certificate);

}  // namespace hone::rpc
