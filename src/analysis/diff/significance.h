/* Whether a difference is more than noise: Student's t, and Holm's correction for many tests. */
#pragma once

#include "base/containers/array.h"

typedef struct {
    double variance;
    double freedom; /* its degrees; INFINITY if the variance is known and not estimated */
} Noise;

/* Of the sum or difference of two independent values, by Welch and Satterthwaite. */
Noise noise_add(Noise a, Noise b);

/* The chance of a t at least this far from 0, on either side. */
double student_tails(double t, double freedom);
/* The t that is exceeded 5% of the time. `freedom` is rounded down, which errs to the safe side. */
double student_limit(double freedom);

typedef struct {
    double p;
    double weight; /* above 0: its part of the allowed error, against the others' */
    void *owner;
} Hypothesis;

/*
 * Reorders the Hypotheses and raises each p by the weighted method of Holm. Those left at or below
 * a level can all be rejected, with no more than that chance that any of them is true.
 */
void holm_adjust(Array *hypotheses);
