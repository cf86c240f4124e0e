# One library, compiled a folder at a time. A folder includes only those above it here (.ci/check-includes).

add_library(engine_options INTERFACE)
target_compile_definitions(engine_options INTERFACE QT_NO_KEYWORDS) # Qt's `slots` macro breaks LibTorch's headers.

# ATen.h is compiled once, here, for every folder that works on tensors.
file(CONFIGURE OUTPUT tensor_headers.cpp CONTENT "")
add_library(tensor_headers OBJECT "${CMAKE_CURRENT_BINARY_DIR}/tensor_headers.cpp")
target_link_libraries(tensor_headers PRIVATE engine_options LibTorch::cpu)
target_precompile_headers(tensor_headers PRIVATE <ATen/ATen.h> <filesystem> <nlohmann/json.hpp>)

# A single archive, because the tables of families, methods and optimisers are declared below their definitions.
add_library(burnish_engine STATIC)
target_include_directories(burnish_engine PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")

# engine_folder(FOLDER [TENSORS] [LINKS libraries...])
# LibTorch is private, so ui/ and app/ cannot include a header that mentions a tensor.
function(engine_folder folder)
    cmake_parse_arguments(PARSE_ARGV 1 arg TENSORS "" LINKS)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    list(FILTER sources EXCLUDE REGEX "_plugin.cpp$")
    add_library(burnish_${folder} OBJECT ${sources})
    target_include_directories(burnish_${folder} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
    target_link_libraries(burnish_${folder} PRIVATE engine_options nlohmann_json::nlohmann_json Threads::Threads ${arg_LINKS})
    target_link_libraries(burnish_engine PRIVATE burnish_${folder})
    compile_by_folder(burnish_${folder} ALONE "/compute/cpu/|/host_kernels") # Their pragmas and flags are their own.
    if(arg_TENSORS)
        target_link_libraries(burnish_${folder} PRIVATE LibTorch::cpu)
        target_precompile_headers(burnish_${folder} REUSE_FROM tensor_headers)
    endif()
endfunction()

engine_folder(core LINKS PkgConfig::xxhash ${CMAKE_DL_LIBS})
engine_folder(recipe LINKS PkgConfig::toml PkgConfig::yaml)
engine_folder(formats TENSORS LINKS PkgConfig::archive PkgConfig::zip)
engine_folder(hub LINKS Qt6::Network PkgConfig::archive PkgConfig::crypto)
engine_folder(data LINKS Qt6::Gui Qt6::Svg OpenCV::imgproc PkgConfig::archive PkgConfig::codecs PkgConfig::toml
              "${CSV_LIBRARY}" "${TIFF_STREAMS_LIBRARY}")
engine_folder(compute TENSORS)
engine_folder(distributed TENSORS LINKS PkgConfig::crypto)
engine_folder(adapters TENSORS)
engine_folder(nn TENSORS LINKS PkgConfig::unicode "${SENTENCEPIECE_LIBRARY}")
foreach(folder models families optim sample caption runs interop train session)
    engine_folder(${folder} TENSORS)
endforeach()
engine_folder(remote TENSORS LINKS Qt6::Core)

# The fused kernels' formulas: vectorised for the host, and as a string for NVRTC.
set_source_files_properties(compute/fused/host_kernels.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_OPTIONS "-O3;-fopenmp-simd;-fno-math-errno;-fno-trapping-math")
file(GLOB formula_files CONFIGURE_DEPENDS compute/fused/formulas/*.h)
foreach(path formats/ggml_blocks.h compute/fused/gpu_row.cuh compute/fused/operands.h ${formula_files})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(READ "${path}" text)
    string(REPLACE "#pragma once" "" text "${text}")
    string(APPEND formulas "${text}")
endforeach()
file(CONFIGURE OUTPUT formulas_source.inc CONTENT "R\"cuda(@formulas@)cuda\"\n" @ONLY)
target_include_directories(burnish_compute PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

target_include_directories(burnish_distributed SYSTEM PRIVATE "${GLOO_INCLUDE_DIR}")
target_include_directories(burnish_formats SYSTEM PRIVATE "${PROTOZERO_INCLUDE_DIR}")
target_include_directories(burnish_nn SYSTEM PRIVATE "${PROTOZERO_INCLUDE_DIR}")
target_compile_definitions(burnish_core PRIVATE BURNISH_VERSION="${PROJECT_VERSION}")
target_compile_definitions(burnish_compute PRIVATE BURNISH_LIBTORCH_VERSION="${LibTorch_VERSION}")

include(Plugins)
add_plugin(compute cuda LibTorch::cuda)
add_plugin(distributed nccl LibTorch::nccl)
add_plugin(data/images jxl PkgConfig::jxl)
add_plugin(data/sources parquet Arrow::parquet nlohmann_json::nlohmann_json)
