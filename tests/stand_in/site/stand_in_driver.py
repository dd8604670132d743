"""The stand-in's runtime, with the cards that STAND_IN_GPUS names."""

import ctypes
import os

# Compute capability, multiprocessors, their clock and the memory's in kHz, the bits of its bus, and
# the ratio of FP32 to FP64.
CARDS = {
    "H100": (9, 0, 132, 1_980_000, 2_619_000, 5120, 2),
    "RTX 4090": (8, 9, 128, 2_520_000, 10_501_000, 384, 64),
    "V100": (7, 0, 80, 1_530_000, 877_000, 4096, 2),
}

library = ctypes.CDLL(os.path.join(os.environ["STAND_IN_BUILD"], "driver.so"), ctypes.RTLD_GLOBAL)
library.stand_in_take_strays.restype = library.stand_in_take_features.restype = ctypes.c_char_p
library.stand_in_callers_stream.restype = ctypes.c_void_p

NAMES = os.environ.get("STAND_IN_GPUS", "H100,H100,H100,H100").split(",")
for name in NAMES:
    library.stand_in_add_gpu(name.encode(), *CARDS[name])


def work(call, stream=0):
    """Note a call that works on the current GPU, and return that GPU."""
    return library.stand_in_work(call.encode(), ctypes.c_void_p(stream))


def work_now(call, stream=0):
    """The same for work that is done on the spot, after all that the stream holds."""
    return library.stand_in_work_now(call.encode(), ctypes.c_void_p(stream))


def take_strays():
    return library.stand_in_take_strays().decode().splitlines()


def take_features():
    return set(library.stand_in_take_features().decode().splitlines())


def gpus_with_a_context():
    def has_one(device):
        active = ctypes.c_int()
        library.cuDevicePrimaryCtxGetState(device, None, ctypes.byref(active))
        return active.value

    return set(filter(has_one, range(len(NAMES))))


def current_context():
    context = ctypes.c_void_p()
    library.cuCtxGetCurrent(ctypes.byref(context))
    return context.value
