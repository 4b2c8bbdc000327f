weft_library(model weft_report)
