# tests/<folder>/test_<name>.cpp becomes build/tests/test_<name>, linked with the libraries that ship.

add_library(test_options INTERFACE)
target_include_directories(test_options INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(test_options INTERFACE TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(test_options INTERFACE -O0) # The time goes in the libraries, and this halves the build.
target_link_libraries(test_options INTERFACE burnish_session Qt6::Test nlohmann_json::nlohmann_json PkgConfig::archive)

add_library(engine_test_options INTERFACE)
target_link_libraries(engine_test_options INTERFACE test_options engine_options LibTorch::cpu Qt6::Gui)

file(CONFIGURE OUTPUT test_headers.cpp CONTENT "")
add_library(test_headers OBJECT "${CMAKE_CURRENT_BINARY_DIR}/test_headers.cpp")
target_link_libraries(test_headers PRIVATE engine_test_options)
target_precompile_headers(test_headers PRIVATE <ATen/ATen.h> <QtTest> <nlohmann/json.hpp>)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */test_*.cpp)
if(BURNISH_WINDOW)
    add_library(ui_test_options INTERFACE)
    target_link_libraries(ui_test_options INTERFACE test_options burnish_ui QCustomPlotQt6::QCustomPlotQt6)
    add_library(ui_test_headers OBJECT "${CMAKE_CURRENT_BINARY_DIR}/test_headers.cpp")
    target_link_libraries(ui_test_headers PRIVATE ui_test_options)
    target_precompile_headers(ui_test_headers PRIVATE <QtTest> <QtWidgets> <qcustomplot.h>)
else()
    list(FILTER sources EXCLUDE REGEX "^ui/")
endif()

foreach(source ${sources})
    cmake_path(GET source STEM name)
    # AUTOMOC would have moc read every header that the test includes, which takes seconds and tells it nothing.
    set(generated "${CMAKE_CURRENT_BINARY_DIR}/${name}_autogen/include")
    file(MAKE_DIRECTORY "${generated}")
    add_custom_command(OUTPUT "${generated}/${name}.moc" DEPENDS ${source}
                       COMMAND Qt6::moc -i "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o "${generated}/${name}.moc")
    add_executable(${name} ${source} "${generated}/${name}.moc")
    target_include_directories(${name} PRIVATE "${generated}")
    if(source MATCHES "^ui/")
        target_link_libraries(${name} PRIVATE ui_test_options)
        target_precompile_headers(${name} REUSE_FROM ui_test_headers)
    else()
        target_link_libraries(${name} PRIVATE engine_test_options)
        target_precompile_headers(${name} REUSE_FROM test_headers)
    endif()
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT QT_QPA_PLATFORM=offscreen TIMEOUT 900)
endforeach()

foreach(name test_commands test_doctor test_flux_files test_installation test_manual test_workers)
    add_dependencies(${name} burnish)
endforeach()

# Unlike the tests it is optimised, since every operator passes through it.
add_library(stand_in_device OBJECT support/stand_in_device.cpp)
target_include_directories(stand_in_device PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(stand_in_device PRIVATE engine_options LibTorch::cpu)
target_precompile_headers(stand_in_device REUSE_FROM tensor_headers)
target_link_libraries(test_stand_in PRIVATE stand_in_device)

add_library(fake_nvml MODULE support/fake_nvml.cpp)
add_library(fake_driver SHARED support/fake_driver.cpp)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fake-driver)
add_dependencies(test_installation fake_driver)

# These two are linked from what gpu/bare takes and no more, so that no change breaks that build unseen.
include(gpu/bare/Selection.cmake)
add_library(bare_engine STATIC)
foreach(folder core recipe formats compute models train session)
    set(taken "$<FILTER:$<TARGET_OBJECTS:burnish_${folder}>,INCLUDE,${bare_taken}>")
    target_sources(bare_engine PRIVATE "$<FILTER:${taken},EXCLUDE,${bare_left_out}>")
endforeach()
set_target_properties(bare_engine PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories(bare_engine PUBLIC "${PROJECT_SOURCE_DIR}/engine")
target_link_libraries(bare_engine PRIVATE LibTorch::cpu PkgConfig::utf8proc PkgConfig::xxhash PkgConfig::zip
                      "${SENTENCEPIECE_LIBRARY}" Threads::Threads ${CMAKE_DL_LIBS})

add_executable(bare_doctor gpu/bare/bare_doctor.cpp)
target_link_libraries(bare_doctor PRIVATE bare_engine)

add_executable(bench_step benchmarks/bench_step.cpp)
target_link_libraries(bench_step PRIVATE bare_engine engine_options LibTorch::cpu)
target_precompile_headers(bench_step REUSE_FROM tensor_headers)

if(BURNISH_WINDOW)
    add_dependencies(test_checkpoints_page burnish)
    add_dependencies(test_train_page burnish)
    add_dependencies(test_cuda_offer fake_driver)
    add_dependencies(test_desktop fake_nvml)

    foreach(source benchmarks/bench_grid.cpp benchmarks/bench_page.cpp benchmarks/bench_window.cpp manual/screenshots.cpp)
        cmake_path(GET source STEM name)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE ui_test_options)
        target_precompile_headers(${name} REUSE_FROM ui_test_headers)
    endforeach()
endif()

# fuzz/run makes programs of these. Any other build only compiles them, so that they stay whole and are linted.
option(BURNISH_FUZZ "Link the fuzz targets with libFuzzer" OFF)
foreach(name fuzz_npy fuzz_pickle fuzz_safetensors)
    if(BURNISH_FUZZ)
        add_executable(${name} fuzz/${name}.cpp)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(${name} OBJECT fuzz/${name}.cpp)
    endif()
    target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
    target_link_libraries(${name} PRIVATE burnish_formats engine_options LibTorch::cpu)
    target_precompile_headers(${name} REUSE_FROM tensor_headers)
endforeach()
