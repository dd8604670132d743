// A send and a receive of equally many bytes between two ranks, in host or device memory.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <vector>

namespace simulator::mpi {

// A transfer, under way from construction until `wait` returns; the buffers must live that long.
// Dropping it sooner does not wait, since the partner of a rank that is unwinding may never answer.
class Transfer {
 public:
  Transfer(MPI_Comm comm, int partner, const std::byte* send, std::byte* receive, std::size_t bytes,
           std::size_t chunk_bytes);

  void wait();

 private:
  std::vector<MPI_Request> requests_;
};

}  // namespace simulator::mpi
