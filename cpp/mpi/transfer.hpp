// A send and a receive of equally many bytes between two ranks, in host or device memory.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace simulator::mpi {

// A transfer, under way from construction until `wait` returns; the buffers must live that long.
// Dropping it sooner does not wait, since the partner of a rank that is unwinding may never answer.
class Transfer {
 public:
  Transfer(MPI_Comm comm, int partner, const std::byte* send, std::byte* receive, std::size_t bytes,
           std::size_t chunk_bytes) {
    if (chunk_bytes == 0) throw std::invalid_argument("chunk_bytes must be positive");
    chunk_bytes = std::min(chunk_bytes, kMaxChunkBytes);
    for (std::size_t offset = 0; offset < bytes; offset += chunk_bytes) {
      const int count = static_cast<int>(std::min(chunk_bytes, bytes - offset));
      MPI_Request incoming, outgoing;
      check(MPI_Irecv(receive + offset, count, MPI_BYTE, partner, kTag, comm, &incoming),
            "MPI_Irecv");
      check(MPI_Isend(send + offset, count, MPI_BYTE, partner, kTag, comm, &outgoing), "MPI_Isend");
      requests_.insert(requests_.end(), {incoming, outgoing});
    }
  }

  void wait() {
    // MPI_Waitall spins, which starves a partner that shares this rank's core.
    for (MPI_Request& request : requests_) {
      for (int done = 0;; std::this_thread::yield()) {
        check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
        if (done) break;
      }
    }
    requests_.clear();
  }

 private:
  // MPI counts are ints.
  static constexpr std::size_t kMaxChunkBytes = std::size_t{1} << 30;

  // Messages between two ranks keep their order, so one tag serves all chunks.
  static constexpr int kTag = 20822;

  static void check(int status, const char* call) {
    if (status == MPI_SUCCESS) return;
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(status, text, &length);
    throw std::runtime_error(std::string(call) + " failed: " + std::string(text, length));
  }

  std::vector<MPI_Request> requests_;
};

}  // namespace simulator::mpi
