// Questions to the MPI library that this process has loaded. The binding is not linked to one: it
// takes its symbols from whichever library of its ABI family is there when it is imported.
#pragma once

#include <dlfcn.h>
#include <mpi.h>

#include <cstring>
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
inline std::string library_version() {
  // The longest of any library, which need not be the one whose header this was compiled with.
  char text[8192] = {};
  int length = 0;
  MPI_Get_library_version(text, &length);
  return text;
}

inline bool initialized() {
  int started = 0, finished = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&finished);
  return started && !finished;
}

// Looks up a symbol at run time, since libraries of one family differ in their extensions.
template <typename T>
T* live_symbol(const char* name) {
  return initialized() ? reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name)) : nullptr;
}

// The start of mca_base_component_t, which is the same in Open MPI 2 to 5.
struct OpenMpiComponent {
  int mca_version[3];
  char project[16];
  int project_version[3];
  char framework[32];
  int framework_version[3];
  char name[64];
};

// Ask whether the library takes GPU memory. These and the next give nothing before MPI_Init, or
// when the library has no safe way to tell.
inline std::optional<bool> query_cuda_support() {
#if defined(OPEN_MPI)
  if (auto* query = live_symbol<int()>("MPIX_Query_cuda_support")) return query() != 0;
#elif defined(MPICH_NUMVERSION)
  // Not MPIX_Query_cuda_support, which asserts in a MPICH 3 that was built without GPU support.
  constexpr int kGpuSupportCuda = 0;
  auto* query = live_symbol<int(int, int*)>("MPIX_GPU_query_support");
  int supported = 0;
  if (query && query(kGpuSupportCuda, &supported) == MPI_SUCCESS) return supported != 0;
#endif
  return std::nullopt;
}

inline std::optional<bool> opal_cuda_support() {
  if (const bool* setting = live_symbol<bool>("opal_cuda_support")) return *setting;
  return std::nullopt;
}

// The component that carries Open MPI's messages, such as "ob1" or "ucx".
inline std::optional<std::string> open_mpi_messaging_layer() {
  const auto* component = live_symbol<OpenMpiComponent>("mca_pml_base_selected_component");
  if (!component || std::strcmp(component->framework, "pml") != 0) return std::nullopt;
  return component->name;
}

}  // namespace simulator::mpi
