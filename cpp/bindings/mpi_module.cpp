// Compiled once for each MPI ABI family, as _mpi_mpich, _mpi_openmpi or _mpi_other.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>

#include "mpi/library.hpp"
#include "mpi/transfer.hpp"

namespace py = pybind11;
using namespace py::literals;
using namespace simulator::mpi;

namespace {

Transfer start(const py::object& comm, int partner, std::uintptr_t send, std::uintptr_t receive,
               std::size_t bytes, std::size_t chunk_bytes) {
  // A handle is an int in one family and a pointer in another, and only a C cast does both.
  const auto handle = (MPI_Comm)comm.attr("handle").cast<std::uintptr_t>();
  const py::gil_scoped_release released;
  return Transfer(handle, partner, reinterpret_cast<const std::byte*>(send),
                  reinterpret_cast<std::byte*>(receive), bytes, chunk_bytes);
}

}  // namespace

PYBIND11_MODULE(SIMULATOR_MODULE, module) {
  py::class_<Transfer>(module, "Transfer", py::module_local())
      .def("wait", &Transfer::wait, py::call_guard<py::gil_scoped_release>());
  module.def("start", &start, "comm"_a, "partner"_a, "send_address"_a, "receive_address"_a,
             "nbytes"_a, "chunk_bytes"_a);

  module.attr("family") = kFamily;
  module.def("library_version", &library_version);
  module.def("initialized", &initialized);
  module.def("query_cuda_support", &query_cuda_support);
  module.def("opal_cuda_support", &opal_cuda_support);
  module.def("open_mpi_messaging_layer", &open_mpi_messaging_layer);
}
