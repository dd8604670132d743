// The class FrameKernels, of which each extension has its own.
#pragma once

#include <mutex>

#include "bindings/arrays.hpp"
#include "frame/passes.hpp"

namespace simulator::frame {

struct BoundKernels {
  std::unique_ptr<Kernels> kernels;
  std::mutex mutex{};
};

template <class... Settings>
void bind(py::module_& module,
          std::unique_ptr<Kernels> (*open)(bool single, Settings... settings)) {
  py::class_<BoundKernels>(module, "FrameKernels", py::module_local())
      .def(py::init([open](bool single, Settings... settings) {
        return new BoundKernels{open(single, settings...)};
      }))
      .def("run", [](BoundKernels& self, const Passes& passes, Mask seed, Mask first_shot,
                     std::size_t shots, std::uintptr_t states) {
        if (passes.needs_state && !states) throw py::value_error("these passes need states");
        Array<Mask> rows({shots, std::size_t{passes.row_words}});
        Mask* const data = rows.mutable_data();
        {
          const py::gil_scoped_release released;
          const std::lock_guard guard(self.mutex);
          self.kernels->run(passes, seed, first_shot, shots, data, reinterpret_cast<void*>(states));
        }
        return rows;
      });
}

}  // namespace simulator::frame
