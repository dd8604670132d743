// A CUDA runtime and driver whose GPUs are host memory.
//
// A stream runs its work as late as it may, when something waits for it. So a missing wait gives
// wrong numbers every time.
//
// As in CUDA 12 and later, each thread has a current context or none, cudaSetDevice opens one, and
// a call from a thread that has none opens GPU 0's. Unlike CUDA it notes stray calls: those with no
// context, on another GPU than the first that the process worked on, or on a stream of the
// caller's. A process that ends with strays which nobody took prints them and fails.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "cuda_runtime.h"

struct CUstream_st {
  bool is_callers = false;
  std::size_t done = 0;
  std::deque<std::function<void()>> work;
};

// The point after the first `count` items of a stream's work.
struct CUevent_st {
  cudaStream_t stream;
  std::size_t count;
};

namespace {

constexpr std::size_t kGpuBytes = std::size_t{1} << 30;
constexpr int kStrayStatus = 70;

struct Gpu {
  cudaDeviceProp properties;
  std::map<cudaDeviceAttr, int> attributes;
  bool has_context = false;
};

// Each is a file in memory, so that other processes can map it.
struct Block {
  int file;
  std::size_t bytes;
  bool on_gpu;
};

struct IpcHandle {
  int process;
  Block block;
};

std::recursive_mutex mutex;
std::vector<Gpu> gpus;
std::map<void*, Block> blocks;
// The first is the default stream. None is ever removed, since events may refer to it.
std::deque<CUstream_st> streams(1);
int first_gpu = -1;
// A context is its GPU's entry in `gpus`.
thread_local Gpu* current;

struct Strays : std::set<std::string> {
  ~Strays() {
    for (const std::string& stray : *this) std::fprintf(stderr, "stray call: %s\n", stray.c_str());
    if (!empty()) _exit(kStrayStatus);
  }
} strays;

CUstream_st& or_default(cudaStream_t stream) { return stream ? *stream : streams.front(); }

cudaStream_t new_stream(bool is_callers) {
  const std::lock_guard guard(mutex);
  return &streams.emplace_back(CUstream_st{is_callers});
}

// Runs a stream's work, up to its first `count` items.
void finish(cudaStream_t handle, std::size_t count = SIZE_MAX) {
  const std::lock_guard guard(mutex);
  for (CUstream_st& stream = or_default(handle); stream.done < count && !stream.work.empty();) {
    stream.work.front()();
    stream.work.pop_front(), ++stream.done;
  }
}

void finish_all() {
  const std::lock_guard guard(mutex);
  for (CUstream_st& stream : streams) finish(&stream);
}

std::size_t free_bytes() {
  const std::lock_guard guard(mutex);
  std::size_t left = kGpuBytes;
  for (const auto& [address, block] : blocks) left -= block.on_gpu * block.bytes;
  return left;
}

cudaError_t map(void** address, Block block) {
  *address = mmap(nullptr, block.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, block.file, 0);
  if (*address == MAP_FAILED) return cudaErrorInvalidValue;
  const std::lock_guard guard(mutex);
  blocks[*address] = block;
  return cudaSuccess;
}

cudaError_t allocate(void** address, std::size_t bytes, bool on_gpu) {
  const int file = memfd_create("stand-in", MFD_CLOEXEC);
  if (ftruncate(file, bytes) != 0) return cudaErrorInvalidValue;
  return map(address, {file, bytes, on_gpu});
}

cudaError_t unmap(const char* call, void* address) {
  stand_in_work(call);
  const std::lock_guard guard(mutex);
  // As in CUDA, freeing waits for the whole GPU.
  finish_all();
  const Block block = blocks.at(address);
  munmap(address, block.bytes), close(block.file), blocks.erase(address);
  return cudaSuccess;
}

cudaError_t only_work(const char* call, cudaStream_t stream = nullptr) {
  stand_in_work(call, stream);
  return cudaSuccess;
}

}  // namespace

extern "C" {

void stand_in_add_gpu(const char* name, int major, int minor, int multiprocessors, int clock,
                      int memory_clock, int bus_bits, int fp64_ratio) {
  Gpu& gpu = gpus.emplace_back();
  gpu.properties = {{}, {{char(gpus.size())}}, major, minor, 0, multiprocessors, bus_bits};
  std::strcpy(gpu.properties.name, name);
  gpu.attributes = {{cudaDevAttrComputeCapabilityMajor, major},
                    {cudaDevAttrComputeCapabilityMinor, minor},
                    {cudaDevAttrClockRate, clock},
                    {cudaDevAttrMemoryClockRate, memory_clock},
                    {cudaDevAttrSingleToDoublePrecisionPerfRatio, fp64_ratio}};
}

int stand_in_work(const char* call, cudaStream_t stream) {
  const std::lock_guard guard(mutex);
  const std::string name = call;
  if (!current) strays.insert(name + " with no context"), cudaSetDevice(0);
  const int device = current - gpus.data();
  if (first_gpu < 0) first_gpu = device;
  if (device != first_gpu) strays.insert(name + " on GPU " + std::to_string(device));
  if (stream && stream->is_callers) strays.insert(name + " on the caller's stream");
  return device;
}

// Notes a call whose work Python is about to do, and runs all that is queued before it.
int stand_in_work_now(const char* call, cudaStream_t stream) {
  finish(stream);
  return stand_in_work(call, stream);
}

int stand_in_first_gpu() { return first_gpu; }

cudaStream_t stand_in_callers_stream() { return new_stream(true); }

// The strays since the last call, a line for each.
const char* stand_in_take_strays() {
  const std::lock_guard guard(mutex);
  static std::string text;
  text.clear();
  for (const std::string& stray : strays) text += stray + "\n";
  strays.clear();
  return text.c_str();
}

int cuCtxGetCurrent(Gpu** context) { return *context = current, 0; }
int cuCtxSetCurrent(Gpu* context) { return current = context, 0; }
int cuDeviceGetCount(int* count) { return cudaGetDeviceCount(count); }
int cuDevicePrimaryCtxGetState(int device, unsigned*, int* active) {
  return *active = gpus.at(device).has_context, 0;
}

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorInvalidDevice ? "invalid device ordinal" : "invalid argument";
}
cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaGetDeviceCount(int* count) { return *count = gpus.size(), cudaSuccess; }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return *properties = gpus.at(device).properties, cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return *value = gpus.at(device).attributes.at(attribute), cudaSuccess;
}
cudaError_t cudaGetDevice(int* device) {
  return *device = current ? current - gpus.data() : 0, cudaSuccess;
}
cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= std::ssize(gpus)) return cudaErrorInvalidDevice;
  current = &gpus[device];
  current->has_context = true;
  return cudaSuccess;
}
cudaError_t cudaDeviceSynchronize() {
  finish_all();
  return only_work(__func__);
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = free_bytes(), *total = kGpuBytes;
  return only_work(__func__);
}
cudaError_t cudaMalloc(void** address, std::size_t bytes) {
  stand_in_work(__func__);
  return bytes > free_bytes() ? cudaErrorMemoryAllocation : allocate(address, bytes, true);
}
cudaError_t cudaMallocHost(void** address, std::size_t bytes) {
  stand_in_work(__func__);
  return allocate(address, bytes, false);
}
cudaError_t cudaFree(void* address) { return unmap(__func__, address); }
cudaError_t cudaFreeHost(void* address) { return unmap(__func__, address); }
cudaError_t cudaHostRegister(void*, std::size_t, unsigned) { return only_work(__func__); }
cudaError_t cudaHostUnregister(void*) { return only_work(__func__); }

cudaError_t cudaIpcGetMemHandle(IpcHandle* handle, void* address) {
  const std::lock_guard guard(mutex);
  *handle = {getpid(), blocks.at(address)};
  return only_work(__func__);
}
cudaError_t cudaIpcOpenMemHandle(void** address, const IpcHandle* handle) {
  stand_in_work(__func__);
  const std::string path =
      "/proc/" + std::to_string(handle->process) + "/fd/" + std::to_string(handle->block.file);
  return map(address, {open(path.c_str(), O_RDWR | O_CLOEXEC), handle->block.bytes, false});
}
cudaError_t cudaIpcCloseMemHandle(void* address) { return unmap(__func__, address); }

cudaError_t cudaMemcpy(void* target, const void* source, std::size_t bytes, cudaMemcpyKind) {
  stand_in_work(__func__);
  finish(nullptr);
  std::memcpy(target, source, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  stand_in::queue(__func__, stream, [=] { std::memcpy(target, source, bytes); });
  return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* target, int value, std::size_t bytes, cudaStream_t stream) {
  stand_in::queue(__func__, stream, [=] { std::memset(target, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0, *greatest = -5;
  return only_work(__func__);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  *stream = new_stream(false);
  return only_work(__func__);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return only_work(__func__, stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  finish(stream);
  return only_work(__func__, stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st{};
  return only_work(__func__);
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::lock_guard guard(mutex);
  *event = {stream, or_default(stream).done + or_default(stream).work.size()};
  return only_work(__func__, stream);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return only_work(__func__);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  stand_in::queue(__func__, stream, [point = *event] { finish(point.stream, point.count); });
  return cudaSuccess;
}
}

void stand_in::queue(const char* call, cudaStream_t stream, std::function<void()> work) {
  stand_in_work(call, stream);
  const std::lock_guard guard(mutex);
  or_default(stream).work.push_back(std::move(work));
}
