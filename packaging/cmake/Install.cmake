# What `cmake --install` puts under a prefix. The program finds the rest from its own place, so these folders are fixed,
# and the whole can be moved.
set(libraries lib/burnish)
set(documents share/doc/burnish)

install(TARGETS burnish DESTINATION bin)
# The older kind of path also serves the libraries of libraries, and a user's LD_LIBRARY_PATH cannot displace it.
target_link_options(burnish PRIVATE LINKER:--disable-new-dtags)
set_target_properties(burnish PROPERTIES INSTALL_RPATH "$ORIGIN/../${libraries}/torch/lib;$ORIGIN/../${libraries}/system")

set(plugins burnish_cuda burnish_nccl)
foreach(plugin ${plugins})
    if(TARGET ${plugin})
        install(TARGETS ${plugin} DESTINATION ${libraries})
        set_target_properties(${plugin} PROPERTIES INSTALL_RPATH "$ORIGIN/torch/lib;$ORIGIN/nvidia/cu13/lib")
    else()
        list(REMOVE_ITEM plugins ${plugin})
    endif()
endforeach()

install(TARGETS burnish_jxl DESTINATION ${libraries})
if(TARGET burnish_parquet)
    install(TARGETS burnish_parquet DESTINATION ${libraries})
    set_target_properties(burnish_parquet PROPERTIES INSTALL_RPATH "$ORIGIN/arrow")
    install(FILES ${ARROW_LIBRARIES} DESTINATION ${libraries}/arrow)
    install(DIRECTORY "${ARROW_ROOT}/../licences/" DESTINATION ${documents}/licences OPTIONAL)
endif()

# The pinned LibTorch is copied, since it lies in a cache. Any other is used where it is.
cmake_path(SET wheels NORMALIZE "${LIBTORCH_ROOT}/..")
set(cuda_list "${PROJECT_BINARY_DIR}/${libraries}/cuda-libraries.txt")
if(EXISTS "${wheels}/.libtorch-whole")
    install(DIRECTORY "${wheels}/torch/lib" DESTINATION ${libraries}/torch
            REGEX "lib(gfortran|shm|torch_global_deps)" EXCLUDE)
    install(FILES "${wheels}/nvidia/cu13/lib/libcudart.so.13" "${wheels}/nvidia/cu13/lib/libcupti.so.13"
            DESTINATION ${libraries}/nvidia/cu13/lib)
    install(DIRECTORY "${wheels}/licences/" DESTINATION ${documents}/licences)
    configure_file(packaging/wheels/cuda.txt "${cuda_list}" COPYONLY)
    install(FILES "${cuda_list}" DESTINATION ${libraries})
else()
    set_target_properties(burnish ${plugins} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    file(REMOVE "${cuda_list}")
endif()

install(DIRECTORY resources/ DESTINATION share/burnish REGEX "/(icons|theme[.]qss)$" EXCLUDE) # Those are compiled in.
if(KANJIVG_WHEEL)
    install(FILES "${KANJIVG_WHEEL}" DESTINATION share/burnish-kanji RENAME kanjivg.zip)
    install(FILES "${KANJIDIC}" DESTINATION share/burnish-kanji RENAME kanjidic2.xml.gz)
endif()

install(FILES README.md LICENSE DESTINATION ${documents})
install(DIRECTORY docs DESTINATION ${documents} PATTERN screenshots EXCLUDE)
if(BURNISH_WINDOW)
    install(FILES packaging/desktop/burnish.desktop DESTINATION share/applications)
    install(FILES packaging/desktop/app.burnish.Burnish.metainfo.xml DESTINATION share/metainfo)
    install(FILES resources/icons/burnish.svg DESTINATION share/icons/hicolor/scalable/apps)
endif()

# install_printed(FILE ARGUMENTS): the program writes these from its own options, so they cannot fall behind.
function(install_printed file arguments)
    cmake_path(GET file PARENT_PATH folder)
    install(CODE "
        file(MAKE_DIRECTORY \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}\")
        execute_process(COMMAND \"$<TARGET_FILE:burnish>\" ${arguments} COMMAND_ERROR_IS_FATAL ANY
                        OUTPUT_FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${file}\")
        list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${CMAKE_INSTALL_PREFIX}/${file}\")")
endfunction()

install_printed(share/man/man1/burnish.1 man-page)
install_printed(share/bash-completion/completions/burnish "completions bash")
install_printed(share/fish/vendor_completions.d/burnish.fish "completions fish")
install_printed(share/zsh/site-functions/_burnish "completions zsh")
