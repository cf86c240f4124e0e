# Finds LibTorch under LIBTORCH_ROOT (a variable of CMake or of the environment) or CMAKE_PREFIX_PATH.
# Its own TorchConfig.cmake would demand a CUDA toolkit and link CUDA into everything, so this links by path.
#
#   LibTorch::cpu    headers and the CPU libraries
#   LibTorch::cuda   the CUDA back end and runtime, when this LibTorch has them
#   LibTorch::nccl   both of those, for c10d's NCCL back end, when NCCL's header is there too

set(LIBTORCH_ROOT "$ENV{LIBTORCH_ROOT}" CACHE PATH "The folder that holds LibTorch's include/ and lib/")

find_path(torch_include ATen/ATen.h HINTS "${LIBTORCH_ROOT}/include" NO_CACHE)
foreach(library c10 c10_cuda torch_cpu torch_cuda)
    find_library(${library}_library ${library} HINTS "${torch_include}/../lib" NO_DEFAULT_PATH NO_CACHE)
endforeach()

find_file(version_header version.h NO_DEFAULT_PATH NO_CACHE
          HINTS "${torch_include}/torch/headeronly" "${torch_include}/torch/csrc/api/include/torch")
if(version_header)
    file(STRINGS "${version_header}" version_lines REGEX "^#define TORCH_VERSION_(MAJOR|MINOR|PATCH) ")
    string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
    list(JOIN version_parts . LibTorch_VERSION)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
    REQUIRED_VARS torch_cpu_library c10_library torch_include
    VERSION_VAR LibTorch_VERSION
    REASON_FAILURE_MESSAGE "Set LIBTORCH_ROOT to the folder with LibTorch's include/ and lib/, or use ./run.")

add_library(LibTorch::cpu INTERFACE IMPORTED)
target_include_directories(LibTorch::cpu INTERFACE "${torch_include}" "${torch_include}/torch/csrc/api/include")
target_link_libraries(LibTorch::cpu INTERFACE "${torch_cpu_library}" "${c10_library}")

if(torch_cuda_library)
    # A wheel has NVIDIA's files beside it; any other LibTorch needs a CUDA toolkit.
    file(GLOB cuda_roots "${torch_include}/../../nvidia/cu[0-9]*")
    list(APPEND cuda_roots "${torch_include}/.." "$ENV{CUDA_HOME}" /usr/local/cuda)
    find_path(cuda_headers crt/host_defines.h HINTS ${cuda_roots} PATH_SUFFIXES include NO_CACHE)
    find_library(cuda_runtime NAMES libcudart.so.13 libcudart.so.12 cudart NAMES_PER_DIR
                 HINTS ${cuda_roots} PATH_SUFFIXES lib lib64 NO_CACHE)
    if(cuda_headers AND cuda_runtime)
        add_library(LibTorch::cuda INTERFACE IMPORTED)
        target_include_directories(LibTorch::cuda INTERFACE "${cuda_headers}")
        # Nothing calls into libtorch_cuda.so: loading it is what registers the back end, so the linker must keep it.
        target_link_options(LibTorch::cuda INTERFACE LINKER:--no-as-needed)
        target_link_libraries(LibTorch::cuda INTERFACE "${torch_cuda_library}" "${c10_cuda_library}" "${cuda_runtime}"
                              LibTorch::cpu)
    else()
        message(WARNING "This LibTorch has CUDA, but no CUDA toolkit was found: set CUDA_HOME to build with GPU support.")
    endif()
endif()

if(TARGET LibTorch::cuda)
    # The layout of LibTorch's classes depends on nccl.h, so a wheel takes only the one beside it. That may be fetched
    # after the first build, which the glob notices.
    if(EXISTS "${torch_include}/../../nvidia")
        file(GLOB nccl_header CONFIGURE_DEPENDS "${torch_include}/../../nvidia/nccl/include/nccl.h")
    else()
        find_file(nccl_header nccl.h HINTS "$ENV{NCCL_ROOT}" ${cuda_roots} PATH_SUFFIXES include NO_CACHE)
    endif()
    if(nccl_header)
        cmake_path(GET nccl_header PARENT_PATH nccl_headers)
        add_library(LibTorch::nccl INTERFACE IMPORTED)
        target_compile_definitions(LibTorch::nccl INTERFACE USE_C10D_NCCL)
        target_include_directories(LibTorch::nccl INTERFACE "${nccl_headers}")
        target_link_libraries(LibTorch::nccl INTERFACE LibTorch::cuda)

        # LibTorch's headers include these, but only to name a few types in declarations that the plugin never uses.
        # Where they are missing, naming the types here saves CI from fetching three large wheels.
        foreach(header cublas_v2 cublasLt cusolver_common cusolverDn cusparse)
            file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/opaque-cuda/${header}.h" CONTENT [[
using cublasHandle_t = struct cublasContext*;
using cublasLtHandle_t = struct cublasLtContext*;
using cusolverDnHandle_t = struct cusolverDnContext*;
using cusparseHandle_t = struct cusparseContext*;
using cublasStatus_t = int;
using cusolverStatus_t = int;
]])
        endforeach()
        target_compile_options(LibTorch::nccl INTERFACE "-idirafter${PROJECT_BINARY_DIR}/opaque-cuda")
    endif()
endif()
