# tests/<folder>/test_<name>.cpp becomes build/tests/test_<name>, linked with the libraries that ship.

add_library(test_options INTERFACE)
target_include_directories(test_options INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(test_options INTERFACE TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_options INTERFACE burnish_session Qt6::Test nlohmann_json::nlohmann_json PkgConfig::archive)

add_library(engine_test_options INTERFACE)
target_link_libraries(engine_test_options INTERFACE test_options engine_options LibTorch::cpu Qt6::Gui)

file(CONFIGURE OUTPUT test_headers.cpp CONTENT "")
add_library(test_headers OBJECT "${CMAKE_CURRENT_BINARY_DIR}/test_headers.cpp")
target_link_libraries(test_headers PRIVATE engine_test_options)
target_precompile_headers(test_headers PRIVATE <ATen/ATen.h> <QtTest> <nlohmann/json.hpp>)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */test_*.cpp)
foreach(source ${sources})
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES AUTOMOC ON)
    if(source MATCHES "^ui/")
        target_link_libraries(${name} PRIVATE test_options burnish_ui QCustomPlotQt6::QCustomPlotQt6)
    else()
        target_link_libraries(${name} PRIVATE engine_test_options)
        target_precompile_headers(${name} REUSE_FROM test_headers)
    endif()
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT QT_QPA_PLATFORM=offscreen TIMEOUT 900)
endforeach()

add_dependencies(test_commands burnish)
add_dependencies(test_checkpoints_page burnish)

foreach(name bench_grid bench_page)
    add_executable(${name} benchmarks/${name}.cpp)
    target_link_libraries(${name} PRIVATE test_options burnish_ui QCustomPlotQt6::QCustomPlotQt6)
endforeach()
