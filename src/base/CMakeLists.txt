pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
weft_library(base PkgConfig::ZLIB PkgConfig::JANSSON)
