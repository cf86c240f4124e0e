# One library for each folder. A folder may use only those above it here.

add_library(engine_options INTERFACE)
target_compile_definitions(engine_options INTERFACE QT_NO_KEYWORDS) # Qt's `slots` macro breaks LibTorch's headers.

# ATen.h is compiled once, here, for every folder that works on tensors.
file(CONFIGURE OUTPUT tensor_headers.cpp CONTENT "")
add_library(tensor_headers OBJECT "${CMAKE_CURRENT_BINARY_DIR}/tensor_headers.cpp")
target_link_libraries(tensor_headers PRIVATE engine_options LibTorch::cpu)
target_precompile_headers(tensor_headers PRIVATE <ATen/ATen.h> <filesystem> <nlohmann/json.hpp>)

# engine_library(FOLDER [TENSORS] USES folders... [LINKS libraries...])
# LibTorch is private, so ui/ and app/ cannot include a header that mentions a tensor.
function(engine_library folder)
    cmake_parse_arguments(PARSE_ARGV 1 arg TENSORS "" "USES;LINKS")
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    list(FILTER sources EXCLUDE REGEX "_plugin.cpp$")
    list(TRANSFORM arg_USES PREPEND burnish_)
    add_library(burnish_${folder} STATIC ${sources})
    target_include_directories(burnish_${folder} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
    target_link_libraries(burnish_${folder} PUBLIC ${arg_USES} PRIVATE engine_options ${arg_LINKS})
    compile_by_folder(burnish_${folder} ALONE "/compute/cpu/") # Their pragmas would leak into the rest of a batch.
    if(arg_TENSORS)
        target_link_libraries(burnish_${folder} PRIVATE LibTorch::cpu)
        target_precompile_headers(burnish_${folder} REUSE_FROM tensor_headers)
    endif()
endfunction()

engine_library(core LINKS PkgConfig::xxhash ${CMAKE_DL_LIBS})
engine_library(recipe USES core LINKS PkgConfig::toml PkgConfig::yaml nlohmann_json::nlohmann_json)
engine_library(formats TENSORS USES core LINKS nlohmann_json::nlohmann_json PkgConfig::archive PkgConfig::zip)
engine_library(hub USES recipe formats LINKS Qt6::Network PkgConfig::archive PkgConfig::crypto nlohmann_json::nlohmann_json)
engine_library(compute TENSORS USES core LINKS PkgConfig::crypto ${CMAKE_DL_LIBS})
engine_library(models TENSORS USES formats compute LINKS PkgConfig::utf8proc nlohmann_json::nlohmann_json
               "${SENTENCEPIECE_LIBRARY}")
engine_library(data USES recipe formats LINKS Qt6::Gui Qt6::Svg OpenCV::imgproc Threads::Threads
               nlohmann_json::nlohmann_json PkgConfig::archive PkgConfig::codecs PkgConfig::toml "${CSV_LIBRARY}"
               "${TIFF_STREAMS_LIBRARY}")
engine_library(sample TENSORS USES models)
engine_library(runs TENSORS USES data hub models LINKS nlohmann_json::nlohmann_json)
engine_library(train TENSORS USES runs sample LINKS Threads::Threads nlohmann_json::nlohmann_json)
engine_library(session TENSORS USES train LINKS Threads::Threads nlohmann_json::nlohmann_json)

target_include_directories(burnish_compute SYSTEM PRIVATE "${GLOO_INCLUDE_DIR}")
target_include_directories(burnish_formats SYSTEM PRIVATE "${PROTOZERO_INCLUDE_DIR}")
target_include_directories(burnish_models SYSTEM PRIVATE "${PROTOZERO_INCLUDE_DIR}")
target_compile_definitions(burnish_core PRIVATE BURNISH_VERSION="${PROJECT_VERSION}")
target_compile_definitions(burnish_compute PRIVATE BURNISH_LIBTORCH_VERSION="${LibTorch_VERSION}")

include(Plugins)
add_gpu_plugins(burnish_compute cuda nccl)
