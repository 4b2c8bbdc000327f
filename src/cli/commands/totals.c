#include "cli/commands/totals.h"

#include <sys/stat.h>

#include "analysis/stats/totals/combiner.h"
#include "analysis/stats/totals/listing.h"
#include "analysis/stats/totals/packet.h"
#include "analysis/stats/totals/partial_summary.h"
#include "base/containers/arrays.h"
#include "base/message.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "model/lacks/lacks.h"
#include "report/enums.h"

/* Opening a file costs about as much as reading this much of it. */
#define BYTES_PER_OPEN ((guint64)1 << 20)

/* What the leader broadcasts. Within a job, any other number asks for that report's table. */
enum {
    ORDER_STOP = -1,
    ORDER_READ = -2,
};

typedef struct {
    const StatsReport *kind;
    StatsVariant variants;
    /* Each is NULL, or has an entry for each share. */
    PartialSummary **partials;
    Listing **listings;
} Total;

/* A run of files, for one thread. */
typedef struct {
    guint first, end;
    TotalsStatus status;
} Share;

struct Totals {
    const Workers *workers;
    GPtrArray *paths; /* this worker's */
    GPtrArray *names;
    gboolean is_overview;
    Filter filter;
    Total *reports;
    Share *shares;
    guint share_count;
    TotalsStatus status;
    Progress *progress;
    int files_done;
};

guint count_warnings(Report *report)
{
    guint count = 0;
    g_autoptr(Scan) scan = scan_new(report, "DIAGNOSTIC_EVENT", "severity");
    for (const ScanValue *row; (row = scan_next(scan));)
        count += row->integer == SEVERITY_WARNING || row->integer == SEVERITY_ERROR;
    return count;
}

/* Cuts the files into `parts` runs of about equal work. Run i is from bounds[i] to bounds[i + 1].
 */
static guint *divide(const char *const *paths, guint count, guint parts)
{
    g_autofree guint64 *before = g_new0(guint64, count + 1);
    for (guint i = 0; i < count; i++) {
        struct stat file;
        guint64 size = parts > 1 && stat(paths[i], &file) == 0 ? file.st_size : 0;
        before[i + 1] = before[i] + (BYTES_PER_OPEN + size) / 1024;
    }
    guint *bounds = g_new0(guint, parts + 1);
    for (guint part = 1, i = 0; part <= parts; part++) {
        while (i < count && (before[i] + before[i + 1]) / 2 * parts < before[count] * part)
            i++;
        bounds[part] = i;
    }
    return bounds;
}

static void run_report(const Totals *totals, guint number, guint share, StatsQuery query,
                       Summary **summary)
{
    const Total *total = &totals->reports[number];
    query.variants = total->variants;
    if (total->listings)
        query.drain = listing_begin_file(total->listings[share], report_path(query.report));
    if (totals->is_overview && !stats_may_have_rows(total->kind, query.report))
        return;
    Selection selection;
    const char *caveat = stats_fit_window(total->kind, &query.window, &selection);
    if (caveat && g_str_equal(report_path(query.report), totals->paths->pdata[0]))
        message("%s: %s", total->kind->name, caveat);
    if (total->partials)
        *summary = summary_collect(combined_summary(total->kind), &query);
    if (!total->listings)
        return;
    g_autoptr(Table) table = total->kind->build(&query);
    listing_add(total->listings[share], table);
}

/* A file counts in every report, or in none. */
static gboolean read_file(Totals *totals, guint share, const char *path, GError **error)
{
    TimeWindow window;
    g_autoptr(Report) report = filter_open(&totals->filter, path, &window, error);
    if (!report)
        return FALSE;
    guint count = totals->names->len;
    g_autofree Summary **summaries = g_new0(Summary *, count);
    for (guint i = 0; i < count; i++)
        run_report(totals, i, share, (StatsQuery){report, window}, &summaries[i]);
    const Array *lacks = report_lacks(report);
    guint warnings = totals->is_overview ? count_warnings(report) : 0;

    gboolean is_sound = report_check(report, error);
    for (guint i = 0; i < count; i++) {
        if (totals->reports[i].listings)
            listing_end_file(totals->reports[i].listings[share], is_sound);
        if (is_sound && summaries[i])
            partial_summary_add(totals->reports[i].partials[share], summaries[i]);
        summary_free(summaries[i]);
    }
    if (is_sound) {
        totals->shares[share].status.warnings += warnings;
        lacks_add_all(totals->shares[share].status.lacks, lacks);
    }
    return is_sound;
}

static void read_share(guint index, void *data)
{
    Totals *totals = data;
    Share *share = &totals->shares[index];
    for (guint i = share->first; i < share->end; i++) {
        g_autoptr(GError) error = NULL;
        if (read_file(totals, index, totals->paths->pdata[i], &error))
            share->status.files_read++;
        else
            g_ptr_array_add(share->status.failures, g_strdup(error->message));
        progress_update(totals->progress, g_atomic_int_add(&totals->files_done, 1) + 1,
                        totals->paths->len);
    }
}

static void prepare_reports(Totals *totals)
{
    for (const StatsReport *const *kind = stats_reports; totals->is_overview && *kind; kind++) {
        if ((*kind)->role == STATS_OVERVIEW)
            g_ptr_array_add(totals->names, g_strdup((*kind)->name));
    }
    totals->reports = g_new0(Total, totals->names->len);
    for (guint i = 0; i < totals->names->len; i++) {
        Total *total = &totals->reports[i];
        total->kind = stats_find(totals->names->pdata[i], &total->variants, NULL);
        total->variants |= totals->is_overview ? total->kind->variants & VARIANT_FOLDED : 0;
        if (combined_summary(total->kind))
            total->partials = g_new(PartialSummary *, totals->share_count);
        if (!total->kind->summary)
            total->listings = g_new(Listing *, totals->share_count);
        for (guint share = 0; share < totals->share_count; share++) {
            if (total->partials)
                total->partials[share] = partial_summary_new(combined_summary(total->kind));
            if (total->listings)
                total->listings[share] = listing_new(total->kind);
        }
    }
}

static TotalsStatus status_new(void)
{
    return (TotalsStatus){g_ptr_array_new_with_free_func(g_free), lacks_new()};
}

static void status_clear(TotalsStatus *status)
{
    g_ptr_array_unref(status->failures);
    array_unref(status->lacks);
}

static void pack_status(GString *packet, const TotalsStatus *status)
{
    pack_number(packet, status->files_read);
    pack_number(packet, status->warnings);
    pack_texts(packet, (const char *const *)status->failures->pdata, status->failures->len);
    pack_number(packet, status->lacks->len);
    foreach(const Lack, lack, status->lacks)
    {
        pack_number(packet, lack->kind);
        pack_text(packet, lack->path);
        pack_text(packet, lack->input);
        pack_text(packet, lack->text);
    }
}

static void add_statuses(TotalsStatus *status, const GString *packet)
{
    for (Cursor cursor = packet_cursor(packet); cursor_left(&cursor);) {
        status->files_read += cursor_u64(&cursor);
        status->warnings += cursor_u64(&cursor);
        unpack_texts(&cursor, status->failures);
        for (guint64 left = cursor_u64(&cursor); left; left--) {
            Lack lack = {(LackKind)cursor_u64(&cursor)};
            lack.path = (char *)unpack_text(&cursor);
            lack.input = (char *)unpack_text(&cursor);
            lack.text = (char *)unpack_text(&cursor);
            lacks_add(status->lacks, &lack);
        }
    }
}

static void gather_status(Totals *totals)
{
    const Workers *workers = totals->workers;
    g_autoptr(GString) packet = g_string_new(NULL);
    for (guint i = 0; i < totals->share_count; i++)
        pack_status(packet, &totals->shares[i].status);
    if (workers->own_index != 0) {
        workers->send(0, packet);
        return;
    }
    add_statuses(&totals->status, packet);
    for (guint worker = 1; worker < workers->count; worker++) {
        workers->receive(worker, packet);
        add_statuses(&totals->status, packet);
    }
}

static void pack_job(GString *packet, const TotalsRequest *request, guint first, guint end)
{
    g_string_truncate(packet, 0);
    pack_texts(packet, request->paths + first, end - first);
    pack_texts(packet, request->reports,
               request->reports ? g_strv_length((char **)request->reports) : 0);
    for (const Flag *flag = filter_flags; flag->name; flag++)
        pack_text(packet, *filter_value(&request->filter, flag));
}

static Totals *do_job(const GString *job, const Workers *workers, gboolean shows_progress)
{
    Totals *totals = g_new(Totals, 1);
    *totals = (Totals){workers, g_ptr_array_new_with_free_func(g_free),
                       g_ptr_array_new_with_free_func(g_free), .status = status_new()};
    Cursor cursor = packet_cursor(job);
    unpack_texts(&cursor, totals->paths);
    unpack_texts(&cursor, totals->names);
    totals->is_overview = totals->names->len == 0;
    for (const Flag *flag = filter_flags; flag->name; flag++)
        *filter_value(&totals->filter, flag) = g_strdup(unpack_text(&cursor));
    totals->filter.may_match_nobody = TRUE;

    totals->share_count = MAX(MIN(totals->paths->len, workers->threads), 1);
    totals->shares = g_new(Share, totals->share_count);
    g_autofree guint *bounds =
        divide((const char *const *)totals->paths->pdata, totals->paths->len, totals->share_count);
    for (guint i = 0; i < totals->share_count; i++)
        totals->shares[i] = (Share){bounds[i], bounds[i + 1], status_new()};
    prepare_reports(totals);

    totals->progress = shows_progress ? progress_new("Reading files") : NULL;
    run_in_parallel(totals->share_count, read_share, totals);
    g_clear_pointer(&totals->progress, progress_free);
    gather_status(totals);
    return totals;
}

/* Returns the leader's order in every worker. */
static gint64 broadcast_order(const Workers *workers, gint64 order)
{
    g_autoptr(GString) packet = g_string_new(NULL);
    pack_number(packet, order);
    if (workers->count > 1)
        workers->broadcast(packet);
    Cursor cursor = packet_cursor(packet);
    return (gint64)cursor_u64(&cursor);
}

Totals *totals_read(const TotalsRequest *request, const Workers *workers)
{
    g_autofree guint *bounds =
        divide(request->paths, g_strv_length((char **)request->paths), workers->count);
    g_autoptr(GString) job = g_string_new(NULL);
    broadcast_order(workers, ORDER_READ);
    for (guint worker = 1; worker < workers->count; worker++) {
        pack_job(job, request, bounds[worker], bounds[worker + 1]);
        workers->send(worker, job);
    }
    pack_job(job, request, bounds[0], bounds[1]);
    return do_job(job, workers, request->shows_progress);
}

static Table *make_table(Totals *totals, guint report, TableDrain drain)
{
    const Total *total = &totals->reports[report];
    g_autoptr(Table) summary =
        total->partials
            ? partial_summaries_table(total->partials, totals->share_count, totals->workers)
            : NULL;
    if (!total->listings)
        return g_steal_pointer(&summary);
    Table *table = listings_table(total->listings, totals->share_count, totals->workers, drain);
    if (summary)
        combined_fill_statistics(total->kind, table, summary);
    return table;
}

Table *totals_table(Totals *totals, guint report, TableDrain drain)
{
    broadcast_order(totals->workers, report);
    return make_table(totals, report, drain);
}

void totals_serve(const Workers *workers)
{
    g_autoptr(Totals) totals = NULL;
    for (gint64 order; (order = broadcast_order(workers, 0)) != ORDER_STOP;) {
        if (order == ORDER_READ) {
            g_autoptr(GString) job = g_string_new(NULL);
            workers->receive(0, job);
            totals_free(totals);
            totals = do_job(job, workers, FALSE);
        } else if (totals) {
            make_table(totals, order, (TableDrain){0});
        }
    }
}

void totals_dismiss(const Workers *workers)
{
    broadcast_order(workers, ORDER_STOP);
}

void totals_free(Totals *totals)
{
    if (!totals)
        return;
    for (guint i = 0; i < totals->names->len; i++) {
        Total *total = &totals->reports[i];
        for (guint share = 0; share < totals->share_count; share++) {
            if (total->partials)
                partial_summary_free(total->partials[share]);
            if (total->listings)
                listing_free(total->listings[share]);
        }
        g_free(total->partials);
        g_free(total->listings);
    }
    for (guint i = 0; i < totals->share_count; i++)
        status_clear(&totals->shares[i].status);
    status_clear(&totals->status);
    g_ptr_array_unref(totals->paths);
    g_ptr_array_unref(totals->names);
    for (const Flag *flag = filter_flags; flag->name; flag++)
        g_free(*filter_value(&totals->filter, flag));
    g_free(totals->shares);
    g_free(totals->reports);
    g_free(totals);
}

const TotalsStatus *totals_status(const Totals *totals)
{
    return &totals->status;
}

guint totals_report_count(const Totals *totals)
{
    return totals->names->len;
}

const char *totals_report_name(const Totals *totals, guint report)
{
    return totals->names->pdata[report];
}

const StatsReport *totals_report_kind(const Totals *totals, guint report)
{
    return totals->reports[report].kind;
}
