weft_library(analysis weft_report)
