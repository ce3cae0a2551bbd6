#include "client/service.h"

#include "client/file_service.h"
#include "client/local_server.h"
#include "client/remote_service.h"
#include "schema/address.h"

namespace hone {

std::unique_ptr<Service> open_service(const Options& options, Need need) {
  if (!options.server.empty()) {
    return make_remote_service(checked_address(options.server, options.insecure), nullptr);
  }
  if (need == Need::records) return make_file_service(options.database);
  Store::check_usable(options.database);
  std::unique_ptr<ServerHold> hold = hold_local_server(options.database, need == Need::server);
  if (!hold) return make_file_service(options.database);
  const std::string address = hold->address();
  return make_remote_service(address, std::move(hold));
}

}  // namespace hone
