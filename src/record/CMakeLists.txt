pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
weft_library(record weft_report weft_symbols PkgConfig::ZLIB)
