pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
weft_library(import weft_model weft_symbols PkgConfig::ZSTD)
