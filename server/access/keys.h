// The folder DATABASE.keys: the server's key and certificate, and a join string for each role.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "store/store.h"

namespace hone {

struct KeyOptions {
  std::vector<std::string> hosts;  // Others reach it by these. Join strings have the first.
  // The user's own, in place of what the server would make.
  Path certificate;
  Path key;
  std::map<TokenRole, Path> tokens;
};

class Keys {
 public:
  Keys(const Path& database, KeyOptions options);

  // Makes what is missing for a server that listens on `host`, and checks what the user gave.
  void prepare(const std::string& host, Store& store);
  // After that. Writes the join strings.
  void publish(int port) const;

  const Path& folder() const { return folder_; }
  const Path& certificate_file() const { return options_.certificate; }
  const Path& key_file() const { return options_.key; }
  // It has the address that was last published, even by an earlier server. Empty if none was.
  std::string join_string_for(const std::string& secret) const;

 private:
  void prepare_certificate();
  void prepare_token(TokenRole role, Store& store);
  Path join_file(TokenRole role) const { return folder_ / (name(role) + ".join"); }

  Path folder_;
  KeyOptions options_;
  std::map<TokenRole, std::string> secrets_;
};

}  // namespace hone
