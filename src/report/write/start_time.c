#include "report/write/start_time.h"

void write_start_time(ReportWriter *writer, gint64 epoch_ns, Value clock_ns)
{
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(epoch_ns / 1000000000);
    g_autoptr(GDateTime) local = g_date_time_to_local(utc);
    g_autofree char *utc_text = g_date_time_format(utc, "%FT%T");
    g_autofree char *local_text = g_date_time_format(local, "%FT%T");
    REPORT_ADD(writer, TARGET_INFO_SESSION_START_TIME, value_int(epoch_ns), value_text(utc_text),
               value_text(local_text), clock_ns);
}
