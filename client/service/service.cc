#include "client/service/service.h"

#include "client/service/file_service.h"
#include "client/service/remote_service.h"

namespace hone {

std::unique_ptr<Service> open_service(const Options& options, Need need) {
  std::unique_ptr<Connection> connection;
  if (need != Need::records || !options.server.empty())
    connection = Connection::open(options, need == Need::server);
  return connection ? make_remote_service(std::move(connection))
                    : make_file_service(options.database);
}

}  // namespace hone
