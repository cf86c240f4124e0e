file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(burnish_ui STATIC ${sources})
set_target_properties(burnish_ui PROPERTIES AUTOMOC ON)
target_include_directories(burnish_ui PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(burnish_ui PUBLIC burnish_session Qt6::DBus Qt6::Widgets PRIVATE Qt6::Concurrent Qt6::Svg QCustomPlotQt6::QCustomPlotQt6)
target_precompile_headers(burnish_ui PRIVATE <QtWidgets>)

file(GLOB looks CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/resources/icons/*.svg" "${PROJECT_SOURCE_DIR}/resources/theme.qss")
qt_add_resources(burnish_ui looks PREFIX / BASE "${PROJECT_SOURCE_DIR}/resources" FILES ${looks})
