/*
 * The quick decoder of rows. It takes runs of short records without reals, as nearly all spans
 * are, and leaves any other cell, sound or not, to pages.c.
 */
#pragma once

#include "report/read/pages.h"
#include "report/read/record.h"

typedef struct RunDecoder RunDecoder;

/* Borrows `fields`. NULL if one holds reals, or there are too many. */
RunDecoder *run_decoder_new(const PageField *fields, size_t field_count, size_t usable_size,
                            size_t leaf_count);
void run_decoder_free(RunDecoder *runs);

/* The texts of the page before are then no longer valid. */
void run_decoder_begin_page(RunDecoder *runs);
/* Decodes one or more cells. FALSE if it cannot take the first. */
gboolean run_decoder_next(RunDecoder *runs, Cells *cells);
