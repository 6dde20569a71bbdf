include(CMakePackageConfigHelpers)

set(package_dir share/cmake/warpline)
install(DIRECTORY include/warpline DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/warpline)
install(TARGETS warpline EXPORT warpline)
install(EXPORT warpline NAMESPACE warpline:: FILE warpline-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(warpline-config-version.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/warpline-config-version.cmake DESTINATION ${package_dir})
