# What `cmake --install` puts in a prefix. Nothing in it names the prefix, so it may be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS ${lanewheel_target} EXPORT lanewheel
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/lanewheel TYPE INCLUDE)

set(notices "${CMAKE_INSTALL_DATAROOTDIR}/doc/lanewheel")
install(FILES LICENSE DESTINATION "${notices}")
if(LANEWHEEL_ALLOCATOR STREQUAL "jemalloc")
    install(FILES LICENSE.jemalloc DESTINATION "${notices}")
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/lanewheel")
install(EXPORT lanewheel NAMESPACE lanewheel:: FILE lanewheel-targets.cmake
        DESTINATION "${package_dir}")
write_basic_package_version_file(lanewheel-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/lanewheel-config.cmake "${PROJECT_BINARY_DIR}/lanewheel-config-version.cmake"
        DESTINATION "${package_dir}")

file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
string(REGEX REPLACE "/$" "" pc_to_prefix "${pc_to_prefix}")
file(RELATIVE_PATH prefix_to_includedir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(RELATIVE_PATH prefix_to_libdir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
list(JOIN lanewheel_system_libraries " " pc_libraries)
configure_file(cmake/lanewheel.pc.in lanewheel.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/lanewheel.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
