pkg_check_modules(IMPORTING REQUIRED IMPORTED_TARGET libzstd yajl)
weft_library(import weft_model weft_record weft_messages PkgConfig::IMPORTING)
