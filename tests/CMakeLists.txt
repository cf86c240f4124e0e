# Each <folder>/test_<name>.cpp is a suite. A few programs hold them all, linked with the libraries that ship, and
# CTest runs each suite in a process of its own.

add_library(test_options INTERFACE)
target_include_directories(test_options INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}/moc")
target_compile_definitions(test_options INTERFACE TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(test_options INTERFACE -O0) # The time goes in the libraries, and this halves the build.
target_link_libraries(test_options INTERFACE burnish_engine Qt6::Test nlohmann_json::nlohmann_json PkgConfig::archive)
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/moc")

# test_kind(KIND HEADERS precompiled... LINKS libraries...): what the engine's tests share, or the window's.
function(test_kind kind)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LINKS")
    add_library(${kind}_test_main OBJECT support/main.cpp)
    target_link_libraries(${kind}_test_main PUBLIC test_options ${arg_LINKS})
    target_precompile_headers(${kind}_test_main PRIVATE ${arg_HEADERS})
endfunction()

# test_program(NAME KIND FOLDER...) makes NAME_tests of the suites in those folders.
function(test_program name kind)
    list(TRANSFORM ARGN APPEND /test_*.cpp)
    file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
    add_executable(${name}_tests ${sources})
    set_property(TARGET ${name}_tests PROPERTY UNITY_BUILD ${BURNISH_UNITY})
    set_property(TARGET ${name}_tests PROPERTY UNITY_BUILD_BATCH_SIZE 0)
    target_link_libraries(${name}_tests PRIVATE ${kind}_test_main)
    target_precompile_headers(${name}_tests REUSE_FROM ${kind}_test_main)
    foreach(source ${sources})
        cmake_path(GET source STEM suite)
        # AUTOMOC would have moc read every header that the suite includes, which takes seconds and tells it nothing.
        add_custom_command(OUTPUT moc/${suite}.moc DEPENDS "${source}" COMMAND Qt6::moc -i "${source}" -o moc/${suite}.moc)
        target_sources(${name}_tests PRIVATE moc/${suite}.moc)
        add_test(NAME ${suite} COMMAND ${name}_tests ${suite})
        # Suites run side by side, which gains more than threads do on such small models.
        set_tests_properties(${suite} PROPERTIES ENVIRONMENT "QT_QPA_PLATFORM=offscreen;OMP_NUM_THREADS=1" TIMEOUT 900)
    endforeach()
endfunction()

test_kind(engine HEADERS <ATen/ATen.h> <QtTest> <nlohmann/json.hpp> LINKS engine_options LibTorch::cpu Qt6::Gui)
test_program(app engine app manual remote)
test_program(compute engine compute)
test_program(data engine data hub)
test_program(formats engine core formats recipe)
test_program(models engine caption models sample)
test_program(runs engine runs)
test_program(train engine train)
# CTest starts the longest first, but has no timings on its first run.
set_tests_properties(test_commands test_remote_runs test_tables test_resume test_saving test_workers PROPERTIES COST 100)
# These two compare with the references on several threads, as users train.
set_tests_properties(test_step test_techniques PROPERTIES ENVIRONMENT_MODIFICATION OMP_NUM_THREADS=set:2 PROCESSORS 2)

# Unlike the tests it is optimised, since every operator passes through it.
add_library(stand_in_device OBJECT support/stand_in_device.cpp)
target_include_directories(stand_in_device PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/engine")
target_link_libraries(stand_in_device PRIVATE engine_options LibTorch::cpu)
target_precompile_headers(stand_in_device REUSE_FROM tensor_headers)
target_link_libraries(compute_tests PRIVATE stand_in_device)

add_library(full_disk MODULE support/full_disk.cpp)
add_library(fake_nvml MODULE support/fake_nvml.cpp)
add_library(fake_driver SHARED support/fake_driver.cpp)
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fake-driver)
add_dependencies(app_tests burnish fake_driver full_disk)
add_dependencies(models_tests burnish)
add_dependencies(train_tests burnish)

add_executable(bench_step benchmarks/bench_step.cpp)
target_include_directories(bench_step PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(bench_step PRIVATE stand_in_device burnish_engine engine_options LibTorch::cpu)
target_precompile_headers(bench_step REUSE_FROM tensor_headers)

add_executable(caption_tokens reference/caption_tokens.cpp)
target_link_libraries(caption_tokens PRIVATE burnish_engine engine_options nlohmann_json::nlohmann_json LibTorch::cpu)
target_include_directories(caption_tokens PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_precompile_headers(caption_tokens REUSE_FROM tensor_headers)

if(BURNISH_WINDOW)
    test_kind(ui HEADERS <QtTest> <QtWidgets> <qcustomplot.h> LINKS burnish_ui QCustomPlotQt6::QCustomPlotQt6)
    test_program(ui ui ui)
    add_dependencies(ui_tests burnish fake_driver fake_nvml)

    foreach(source benchmarks/bench_grid.cpp benchmarks/bench_page.cpp benchmarks/bench_window.cpp manual/screenshots.cpp)
        cmake_path(GET source STEM name)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE $<TARGET_PROPERTY:ui_test_main,INTERFACE_LINK_LIBRARIES>)
        target_precompile_headers(${name} REUSE_FROM ui_test_main)
    endforeach()
endif()

# fuzz/run makes programs of these. Any other build only compiles them, so that they stay whole and are linted.
option(BURNISH_FUZZ "Link the fuzz targets with libFuzzer" OFF)
foreach(name fuzz_gguf fuzz_npy fuzz_pickle fuzz_safetensors)
    if(BURNISH_FUZZ)
        add_executable(${name} fuzz/${name}.cpp)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(${name} OBJECT fuzz/${name}.cpp)
    endif()
    target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/engine")
    target_link_libraries(${name} PRIVATE burnish_core burnish_formats engine_options LibTorch::cpu)
    target_precompile_headers(${name} REUSE_FROM tensor_headers)
endforeach()
