pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
find_program(ESBUILD esbuild REQUIRED)

weft_library(server weft_analysis PkgConfig::MICROHTTPD)

# assets.c embeds the page, which esbuild bundles from web/.
set(web ${PROJECT_SOURCE_DIR}/web)
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/web)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/src/*.ts ${web}/style/*.css)
set(assets ${bundle}/index.html ${bundle}/icon.svg ${bundle}/main.js ${bundle}/style.css)
add_custom_command(
  OUTPUT ${assets}
  COMMAND ${ESBUILD} main=src/main.ts style=style/style.css --outdir=${bundle} --bundle
          --format=esm --target=es2022 --minify --log-level=warning
  COMMAND ${CMAKE_COMMAND} -E copy index.html icon.svg ${bundle}
  DEPENDS ${web_sources} ${web}/index.html ${web}/icon.svg ${web}/tsconfig.json
  WORKING_DIRECTORY ${web}
  COMMENT "Bundling the viewer's page"
  VERBATIM)
set_source_files_properties(assets.c PROPERTIES OBJECT_DEPENDS "${assets}"
                            COMPILE_DEFINITIONS "BUNDLE_FOLDER=\"${bundle}\"")
