include(CMakePackageConfigHelpers)

set(package_dir share/cmake/warpline)
install(DIRECTORY include/warpline DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/warpline)
install(TARGETS warpline EXPORT warpline)
install(EXPORT warpline NAMESPACE warpline:: FILE warpline-targets.cmake DESTINATION ${package_dir})
install(FILES cmake/warpline-config.cmake cmake/warpline-architectures.cmake DESTINATION ${package_dir})
write_basic_package_version_file(warpline-config-version.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/warpline-config-version.cmake DESTINATION ${package_dir})

# An enclosing project has its own packaging.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME warpline-${PROJECT_VERSION})
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES /[.]git/ ^${PROJECT_SOURCE_DIR}/build/)
  include(CPack)
endif()
