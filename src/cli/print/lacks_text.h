/* Saying what reports lack, before anything else is said of them. */
#pragma once

#include "model/lacks/lacks.h"

/*
 * Above text for a person, it goes to stdout, so that it stays with that text in a file or a pager.
 * Otherwise it goes to stderr. Nothing is said twice on one stream.
 */
void tell_lacks(const Array *lacks, gboolean is_above_text);
