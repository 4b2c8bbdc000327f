weft_library(merge weft_model)
