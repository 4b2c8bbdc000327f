#include "analysis/sample_period.h"

#include "report/scan.h"

gint64 sample_period_of(Report *report)
{
    g_autoptr(Scan) scan = scan_new(report, "META_DATA_CAPTURE", "name, value");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (g_strcmp0(row[0].text, "WEFT_SAMPLE_PERIOD_NS") == 0 && row[1].text) {
            /* The bound keeps its product with a weight in range. */
            gint64 period = g_ascii_strtoll(row[1].text, NULL, 10);
            return CLAMP(period, 0, G_MAXUINT32);
        }
    }
    return 0;
}
