#include "model/sample_period.h"

gint64 sample_period_of(Report *report)
{
    gint64 period =
        g_ascii_strtoll(report_setting(report, "WEFT_SAMPLE_PERIOD_NS") ?: "", NULL, 10);
    /* The bound keeps its product with a weight in range. */
    return CLAMP(period, 0, G_MAXUINT32);
}
