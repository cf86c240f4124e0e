file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(burnish ${sources})
target_link_libraries(burnish PRIVATE burnish_ui burnish_session CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(burnish PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
