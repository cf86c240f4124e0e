cmake_minimum_required(VERSION 3.25)
project(Burnish VERSION 0.1.0 LANGUAGES CXX)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/packaging/cmake")
include(Toolchain)
include(Dependencies)
include(CTest)

# The build tree has the shape of an installation: bin/, lib/burnish/ and share/burnish/.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/resources" "${PROJECT_BINARY_DIR}/share/burnish" SYMBOLIC)

add_subdirectory(engine)
add_subdirectory(ui)
add_subdirectory(app)
if(BUILD_TESTING)
    add_subdirectory(tests)
endif()
