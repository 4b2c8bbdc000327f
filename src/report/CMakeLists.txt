pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
weft_library(report weft_base PkgConfig::SQLITE)
