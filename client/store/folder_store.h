// A logdir in this machine's file system.
#ifndef FLEETPROF_CLIENT_STORE_FOLDER_STORE_H_
#define FLEETPROF_CLIENT_STORE_FOLDER_STORE_H_

#include <filesystem>
#include <memory>

#include "client/store/store.h"

namespace fleetprof::client {

std::shared_ptr<Store> MakeFolderStore(std::filesystem::path logdir);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_FOLDER_STORE_H_
