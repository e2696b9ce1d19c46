# What `cmake --install` puts in place. It names no dependency, and may be moved.
include(CMakePackageConfigHelpers)

set(tilejit_package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tilejit")
install(TARGETS tilejit EXPORT tilejit)
install(DIRECTORY include/tilejit TYPE INCLUDE)
install(FILES THIRD_PARTY_NOTICES.txt TYPE DOC)
if(TILEJIT_BUILD_TOOLS)
  install(TARGETS tilejit_cli)
endif()

install(EXPORT tilejit NAMESPACE tilejit:: FILE tilejitConfig.cmake
  DESTINATION "${tilejit_package_dir}")
write_basic_package_version_file(tilejitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/tilejitConfigVersion.cmake"
  DESTINATION "${tilejit_package_dir}")

file(RELATIVE_PATH tilejit_lib_to_include
  "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/tilejit.pc.in tilejit.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/tilejit.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
