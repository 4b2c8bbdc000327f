weft_library(import weft_model weft_symbols)
