pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
weft_library(base PkgConfig::DEFLATE PkgConfig::ZLIB PkgConfig::JANSSON)
