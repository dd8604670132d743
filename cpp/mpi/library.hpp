// Questions to the MPI library that this process has loaded. The binding is not linked to one: it
// takes its symbols from whichever library of its ABI family is there when it is imported.
#pragma once

#include <mpi.h>

#include <optional>
#include <string>

namespace simulator::mpi {

#if defined(OPEN_MPI)
inline constexpr const char* kFamily = "openmpi";
#elif defined(MPICH_NUMVERSION)
inline constexpr const char* kFamily = "mpich";
#else
inline constexpr const char* kFamily = "other";
#endif

// Ask for the library's version, and whether it is running. Neither needs MPI_Init.
std::string library_version();
bool initialized();

// Ask whether the library takes GPU memory. These and the next give nothing before MPI_Init, or
// when the library has no safe way to tell.
std::optional<bool> query_cuda_support();
std::optional<bool> opal_cuda_support();
// The component that carries Open MPI's messages, such as "ob1" or "ucx".
std::optional<std::string> open_mpi_messaging_layer();

}  // namespace simulator::mpi
