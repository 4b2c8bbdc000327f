#include "analysis/diff/significance.h"

#include <math.h>

#include "base/containers/merge_sort.h"
#include "base/containers/sorting.h"

enum {
    MOST_TERMS = 2000,
    /* From here on, t differs from the normal distribution by less than the fraction's error. */
    NORMAL_FREEDOM = 1000000,
    TABULATED_FREEDOM = 200,
};

Noise noise_add(Noise a, Noise b)
{
    double variance = a.variance + b.variance;
    if (!(variance > 0))
        return (Noise){0, INFINITY};
    double part = a.variance / variance, rest = b.variance / variance;
    return (Noise){variance, 1 / (part * part / a.freedom + rest * rest / b.freedom)};
}

static double away_from_zero(double value)
{
    return fabs(value) < 1e-300 ? 1e-300 : value;
}

/* The regularized incomplete beta function, by Lentz's method on its fraction (DLMF 8.17.22). */
static double beta_below(double a, double b, double x)
{
    double fraction = 1, c = 1, d = 0;
    for (int term = 1; term <= MOST_TERMS; term++) {
        int m = term / 2;
        double above = term % 2 ? -(a + m) * (a + b + m) : m * (b - m);
        double numerator = above * x / ((a + term - 1) * (a + term));
        d = 1 / away_from_zero(1 + numerator * d);
        c = away_from_zero(1 + numerator / c);
        fraction *= c * d;
        if (fabs(c * d - 1) < 1e-13)
            break;
    }
    int sign;
    double log_beta = lgamma_r(a, &sign) + lgamma_r(b, &sign) - lgamma_r(a + b, &sign);
    return exp(a * log(x) + b * log1p(-x) - log_beta) / (a * fraction);
}

double student_tails(double t, double freedom)
{
    if (freedom >= NORMAL_FREEDOM)
        return erfc(fabs(t) / M_SQRT2);
    double a = freedom / 2, b = 0.5, x = freedom / (freedom + t * t);
    /* The fraction converges quickly on one side of the distribution's bulk. */
    return x < (a + 1) / (a + b + 2) ? beta_below(a, b, x) : 1 - beta_below(b, a, 1 - x);
}

static double find_limit(double freedom)
{
    double low = 1, high = 13;
    while (high - low > 1e-7) {
        double middle = (low + high) / 2;
        *(student_tails(middle, freedom) > 0.05 ? &low : &high) = middle;
    }
    return high;
}

double student_limit(double freedom)
{
    static _Thread_local double limits[TABULATED_FREEDOM + 1]; /* the first is the normal one */
    /* noise_add may come out a hair below a whole number. */
    int row = freedom < NORMAL_FREEDOM ? (int)CLAMP(freedom + 1e-9, 1, TABULATED_FREEDOM) : 0;
    if (limits[row] == 0)
        limits[row] = find_limit(row ? (double)row : INFINITY);
    return limits[row];
}

static inline int compare_hypotheses(const void *left, const void *right, void *data G_GNUC_UNUSED)
{
    const Hypothesis *a = left, *b = right;
    return COMPARE(a->p / a->weight, b->p / b->weight);
}

void holm_adjust(Array *hypotheses)
{
    merge_sort(hypotheses->data, hypotheses->len, sizeof(Hypothesis), compare_hypotheses, NULL);
    Hypothesis *all = (Hypothesis *)hypotheses->data;
    double weight_left = 0;
    for (guint i = hypotheses->len; i--;) {
        weight_left += all[i].weight;
        all[i].p = MIN(all[i].p * weight_left / all[i].weight, 1);
    }
    for (guint i = 1; i < hypotheses->len; i++)
        all[i].p = MAX(all[i].p, all[i - 1].p);
}
