#include <dlfcn.h>

#include <atomic>
#include <mutex>
#include <stdexcept>
#include <string>

#include "cuda/runtime/check.cuh"
#include "cuda/runtime/scope.hpp"

namespace simulator::cuda {
namespace {

// The driver's cuCtxGetCurrent and cuCtxSetCurrent. They are looked up, since a module that linked
// the driver would not import without one. Once it has started, they fail only in a fork or at
// exit.
int (*get_context)(CUctx_st**);
int (*set_context)(CUctx_st*);

std::mutex opening;
int own_device;
// Set last, so that a thread which sees it also sees the rest.
std::atomic<CUctx_st*> own_context;

void start_driver() {
  int devices = 0;
  check(cudaGetDeviceCount(&devices), "looking for GPUs");
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) throw std::runtime_error(dlerror());
  get_context = reinterpret_cast<decltype(get_context)>(dlsym(driver, "cuCtxGetCurrent"));
  set_context = reinterpret_cast<decltype(set_context)>(dlsym(driver, "cuCtxSetCurrent"));
}

}  // namespace

void open_gpu(int device) {
  const std::lock_guard guard(opening);
  if (own_context) {
    if (device == own_device) return;
    throw std::runtime_error("this process uses GPU " + std::to_string(own_device) +
                             ", and cannot use GPU " + std::to_string(device) +
                             " too. Start a rank for each GPU.");
  }
  start_driver();
  CUctx_st *callers = nullptr, *ours = nullptr;
  get_context(&callers);
  const cudaError_t status = cudaSetDevice(device);
  get_context(&ours);
  set_context(callers);
  check(status, "choosing the GPU");
  own_device = device;
  own_context = ours;
}

GpuScope::GpuScope() noexcept : active_(own_context != nullptr) {
  if (!active_) return;
  get_context(&callers_);
  if (callers_ != own_context) set_context(own_context);
}

// A library inside the scope may have chosen a device, so even our own context is set again.
GpuScope::~GpuScope() {
  if (active_) set_context(callers_);
}

}  // namespace simulator::cuda
