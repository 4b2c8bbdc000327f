weft_library(base)
