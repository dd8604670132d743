"""Several GPUs for a machine that has none: our own GPU code on a stand-in for CUDA.

build.py         links `simulator._cuda` anew, with its .cu files built by the host's compiler
runtime.cpp      the CUDA runtime, which notes calls on the wrong GPU or stream
threads.cpp      runs the kernels that move and read amplitudes
interpreter.cpp  takes the place of the pass kernel
site/            has a process import that module, and stand-ins for CuPy and cuStateVec
"""
