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
  // Reading comes first in any case, so that a file which must be refused is never touched.
  std::unique_ptr<Service> file = make_file_service(options.database);
  if (need == Need::records) return file;
  file.reset();
  std::unique_ptr<ServerHold> hold = hold_local_server(options.database, need == Need::server);
  if (!hold) return make_file_service(options.database);
  const std::string address = hold->address();
  return make_remote_service(address, std::move(hold));
}

}  // namespace hone
