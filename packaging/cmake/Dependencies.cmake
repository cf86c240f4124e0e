find_package(LibTorch 2.11 REQUIRED)
find_package(Qt6 6.4 REQUIRED COMPONENTS Gui Network Svg Test)
if(BURNISH_WINDOW)
    find_package(Qt6 6.4 REQUIRED COMPONENTS Concurrent DBus PrintSupport Widgets)
    find_package(QCustomPlotQt6 REQUIRED)
endif()
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(Threads REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(archive REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET lcms2 libexif libheif libjpeg libpng libtiff-4 libwebp libwebpdemux)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)
pkg_check_modules(unicode REQUIRED IMPORTED_TARGET libutf8proc libpcre2-8>=10.40)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)

find_path(GLOO_INCLUDE_DIR gloo/context.h REQUIRED) # LibTorch holds Gloo, but its wheel lacks the headers.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(SENTENCEPIECE_LIBRARY sentencepiece REQUIRED) # Its pkg-config file would bring the trainer too.
find_library(TIFF_STREAMS_LIBRARY tiffxx REQUIRED)

# Debian ships OpenCV's CMake files only with the package that installs every module, so find the two that we use.
find_path(OPENCV_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OPENCV_CORE opencv_core REQUIRED)
find_library(OPENCV_IMGPROC opencv_imgproc REQUIRED)
add_library(OpenCV::imgproc INTERFACE IMPORTED)
target_include_directories(OpenCV::imgproc INTERFACE "${OPENCV_INCLUDE_DIR}")
target_link_libraries(OpenCV::imgproc INTERFACE "${OPENCV_IMGPROC}" "${OPENCV_CORE}")
