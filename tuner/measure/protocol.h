// The messages between a supervisor and its worker, which are always the same build.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tuner/measure/bench.h"

namespace hone {

// Where a worker finds its socket, its StatusBoard and the file of its ReferenceCache.
inline constexpr int kWorkerSocket = 3;
inline constexpr int kWorkerBoard = 4;
inline constexpr int kWorkerReferences = 5;

// One field is set.
struct Request {
  std::optional<std::string> describe;  // a target, whose hardware is wanted
  std::optional<OpenRequest> open;
  std::optional<Batch> batch;
};

struct Reply {
  std::optional<std::string> error;
  std::optional<Hardware> hardware;
  std::optional<BatchResult> result;
};

// These block. They return false, or nothing, once the other side has gone.
bool SendBytes(int socket, std::string_view bytes);
std::optional<std::string> ReceiveBytes(int socket);
bool Send(int socket, const Request& request);
bool Send(int socket, const Reply& reply);
std::optional<Request> ReceiveRequest(int socket);
std::optional<Reply> ReceiveReply(int socket);

}  // namespace hone
