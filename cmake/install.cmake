# What `make install` puts on a Linux system. The .deb and the wheel are made from the same files.

include(GNUInstallDirs)

# The program looks for its hook in ../lib/inferspy, whatever the system calls its libraries' folder.
install(TARGETS inferspy RUNTIME DESTINATION bin)
install(TARGETS inferspy_hook LIBRARY DESTINATION lib/inferspy)

# Installs what the program prints when it is given the remaining arguments.
function(install_printed name destination)
  set(file "${PROJECT_BINARY_DIR}/printed/${name}")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/printed")
  add_custom_command(OUTPUT "${file}" COMMAND inferspy ${ARGN} > "${file}" DEPENDS inferspy VERBATIM)
  add_custom_target(printed_${name} ALL DEPENDS "${file}")
  install(FILES "${file}" DESTINATION "${destination}")
endfunction()

if(NOT CMAKE_CROSSCOMPILING AND NOT INFERSPY_SANITIZE)
  install_printed(inferspy.1 share/man/man1 help --man)
  install_printed(inferspy share/bash-completion/completions completion bash)
  install_printed(_inferspy share/zsh/site-functions completion zsh)
  install_printed(inferspy.fish share/fish/vendor_completions.d completion fish)
endif()

install(FILES README.md DESTINATION share/doc/inferspy)
install(DIRECTORY docs DESTINATION share/doc/inferspy)
install(FILES packaging/systemd/inferspy.service packaging/systemd/monitoring.yaml
  DESTINATION share/inferspy/systemd)
install(DIRECTORY packaging/grafana packaging/prometheus DESTINATION share/inferspy
  PATTERN "*test*" EXCLUDE)

# The notices of what is linked in, from the system's packages.
function(install_notice name)
  foreach(file IN LISTS ARGN)
    file(GLOB found "${file}")
    if(found)
      list(GET found 0 found)
      get_filename_component(found "${found}" REALPATH)
      install(FILES "${found}" DESTINATION share/doc/inferspy/licences RENAME ${name}.txt)
      return()
    endif()
  endforeach()
  message(WARNING "${name}'s licence was not found: add it before you pass a package on")
endfunction()

foreach(library lz4 xxhash yajl yaml)
  install_notice(${library} /usr/share/doc/lib${library}-dev/copyright
    "/usr/share/licenses/*${library}*/*")
endforeach()
install_notice(uplot "${PROJECT_SOURCE_DIR}/.deps/web/node_modules/uplot/LICENSE")
if(TARGET microhttpd)
  install_notice(libmicrohttpd "${MICROHTTPD_SOURCE}/debian/copyright" "${MICROHTTPD_SOURCE}/AUTHORS")
  install_notice(lgpl "${MICROHTTPD_SOURCE}/COPYING")
endif()
