#include "tuner/measure/protocol.h"

#include <sys/socket.h>

#include <cerrno>
#include <nlohmann/json.hpp>

// NOLINTBEGIN(readability-identifier-naming): nlohmann finds these by name.
template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<Value>& value) {
    if (!in.is_null()) value = in.get<Value>();
  }
};
// NOLINTEND(readability-identifier-naming)

namespace hone {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Source, name, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkloadSpec, text, source, kernel, settings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OpenRequest, workload, target, seed, known_objects, id, libraries)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Batch, schedules, upcoming, compile_threads, measures_peaks, anchor,
                                   anchor_ns, best_ns, final, holder, baseline)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, describe, open, batch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuHardware, name, arch, multiprocessors, shared_bytes, l2_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hardware, architecture, cpu, model, features, absent, l1_bytes, l2_bytes,
                                   l3_bytes, usable_cpus, gpu, gpu_bus)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Measurement, outcome, phase, detail, object_hash, time_ns, samples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Peaks, operations_per_ns, bytes_per_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Profile, compile_seconds, check_seconds, time_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BatchResult, measurements, profile, winner, samples_ns, baseline_ns,
                                   after_pause_ns, peaks, anchor_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, error, hardware, result)

namespace {

// Repeats `transfer`, which is send or recv, until all the bytes have moved.
template <typename Transfer>
bool Move(const Transfer& transfer, int socket, void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t moved = transfer(socket, static_cast<char*>(bytes) + done, size - done, MSG_NOSIGNAL);
    if (moved == 0 || (moved < 0 && errno != EINTR)) return false;
    if (moved > 0) done += moved;
  }
  return true;
}

// MessagePack carries any bytes and any double.
bool SendJson(int socket, const nlohmann::json& message) {
  std::string bytes;
  nlohmann::json::to_msgpack(message, bytes);
  return SendBytes(socket, bytes);
}

template <typename Message>
std::optional<Message> Receive(int socket) {
  const std::optional<std::string> bytes = ReceiveBytes(socket);
  if (!bytes) return std::nullopt;
  return nlohmann::json::from_msgpack(*bytes).get<Message>();
}

}  // namespace

// A length, then the bytes.
bool SendBytes(int socket, std::string_view bytes) {
  uint64_t size = bytes.size();
  return Move(send, socket, &size, sizeof size) && Move(send, socket, const_cast<char*>(bytes.data()), size);
}

std::optional<std::string> ReceiveBytes(int socket) {
  uint64_t size = 0;
  if (!Move(recv, socket, &size, sizeof size)) return std::nullopt;
  std::string bytes(size, '\0');
  if (!Move(recv, socket, bytes.data(), size)) return std::nullopt;
  return bytes;
}

bool Send(int socket, const Request& request) { return SendJson(socket, request); }
bool Send(int socket, const Reply& reply) { return SendJson(socket, reply); }
std::optional<Request> ReceiveRequest(int socket) { return Receive<Request>(socket); }
std::optional<Reply> ReceiveReply(int socket) { return Receive<Reply>(socket); }

}  // namespace hone
