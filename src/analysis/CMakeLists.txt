pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
weft_library(analysis weft_report PkgConfig::JANSSON)
