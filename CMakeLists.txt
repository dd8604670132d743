cmake_minimum_required(VERSION 3.26)
project(simulator LANGUAGES CXX)

set(SIMULATOR_CUDA AUTO CACHE STRING "Build the CUDA kernels: AUTO (if nvcc is found), ON or OFF")
set(SIMULATOR_MPI ON CACHE STRING "Build the MPI binding: ON, or OFF for one rank only")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

include(cmake/Extension.cmake)
include(cmake/Cpu.cmake)
include(cmake/Cuda.cmake)
include(cmake/Mpi.cmake)
include(cmake/BuildFacts.cmake)
