// Which GPU this module's calls go to. CUDA's current device belongs to the calling thread, and so
// to the caller: it may be another GPU, or none.
#pragma once

struct CUctx_st;

namespace simulator::cuda {

// Makes `device` the GPU of this process, and opens its context. Throws if it has another already.
void open_gpu(int device);

// Makes this process's GPU the thread's current one, for as long as the object lasts. Whatever
// calls the CUDA runtime holds one, destructors included. Before `open_gpu` it does nothing.
//
// It switches the driver's context. Going back with cudaSetDevice would open a context on GPU 0 in
// every rank whose caller has none, at several hundred MiB each, and fail on an exclusive GPU.
class GpuScope {
 public:
  GpuScope() noexcept;
  GpuScope(const GpuScope&) = delete;
  GpuScope& operator=(const GpuScope&) = delete;
  ~GpuScope();

 private:
  bool active_;
  CUctx_st* callers_ = nullptr;
};

}  // namespace simulator::cuda
