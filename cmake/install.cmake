# `cmake --install`, and the `package` target for a Debian package.
include(CMakePackageConfigHelpers)

install(TARGETS pmcprof RUNTIME)
install(FILES packaging/completion.bash RENAME pmcprof
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES packaging/pmcprof.service DESTINATION lib/systemd/system)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

# Debian's zsh searches vendor-completions under /usr, and site-functions under /usr/local.
install(CODE "
  set(functions site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES \"^/usr/?$\" AND EXISTS /etc/debian_version)
    set(functions vendor-completions)
  endif()
  file(INSTALL \"${PROJECT_SOURCE_DIR}/packaging/completion.zsh\" RENAME _pmcprof
       DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/zsh/\${functions}\")")

# The pages come from the program's own --help, so it has to run here.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    OUTPUT man1/pmcprof.1.gz
    COMMAND sh ${PROJECT_SOURCE_DIR}/packaging/make-man-pages $<TARGET_FILE:pmcprof> man1
    DEPENDS pmcprof packaging/make-man-pages packaging/help-to-man.awk)
  add_custom_target(man_pages ALL DEPENDS man1/pmcprof.1.gz)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/man1 TYPE MAN)
endif()

if(TARGET libpmcprof)
  set(cmake_directory ${CMAKE_INSTALL_LIBDIR}/cmake/pmcprof)
  set(pkgconfig_directory ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH prefix_from_pkgconfig /prefix/${pkgconfig_directory} /prefix)
  configure_file(packaging/pmcprof.pc.in pmcprof.pc @ONLY)
  write_basic_package_version_file(pmcprof-config-version.cmake COMPATIBILITY SameMajorVersion)
  set_target_properties(libpmcprof PROPERTIES EXPORT_NAME pmcprof)

  install(TARGETS libpmcprof EXPORT pmcprof LIBRARY INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT pmcprof NAMESPACE pmcprof:: FILE pmcprof-config.cmake
          DESTINATION ${cmake_directory})
  install(FILES ${PROJECT_BINARY_DIR}/pmcprof-config-version.cmake DESTINATION ${cmake_directory})
  install(FILES ${PROJECT_BINARY_DIR}/pmcprof.pc DESTINATION ${pkgconfig_directory})
  install(FILES include/pmcprof.h TYPE INCLUDE)
  install(FILES packaging/pmcprof.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The pmcprof authors")
set(CPACK_PACKAGE_DESCRIPTION
    "Whole stacks and right names without frame pointers, on x86 and ARM, in a small\n\
recording that stands alone. With flame graphs, counters and a C library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libc6-dbg, libdebuginfod1, libcurl4")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
