pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
weft_library(report weft_base PkgConfig::SQLITE PkgConfig::JANSSON)
