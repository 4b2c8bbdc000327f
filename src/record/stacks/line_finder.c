#include "record/stacks/line_finder.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include "base/permissions.h"
#include "base/progress.h"
#include "base/source_text.h"
#include "base/threads.h"

enum {
    LOOK_INTERVAL_US = 100000,
    NICENESS = 5,
    GATHERING_US = 100000,
    PATIENCE_US = 10 * G_USEC_PER_SEC,
};

typedef struct {
    guint32 frame_id;
    Module *module; /* NULL ends the thread */
    guint64 address;
} Lookup;

struct LineFinder {
    GMutex lock;
    Journal *journal; /* under `lock`; NULL once the thread is given up on */
    gboolean embeds_text;
    gint64 start_time; /* seconds since 1970 */
    GAsyncQueue *lookups;
    _Atomic gboolean is_started;
    GThread *thread;
    _Atomic guint64 added, done;
    GAsyncQueue *hurry, *ended;

    /* These belong to the thread. */
    GHashTable *names; /* their ids */
    GHashTable *files; /* the ids of the names that were met as files */
};

static void write_record(LineFinder *finder, JournalKind kind, const void *fields, size_t size,
                         const void *tail, size_t tail_size)
{
    g_mutex_lock(&finder->lock);
    if (finder->journal)
        journal_add(finder->journal, kind, fields, size, tail, tail_size);
    g_mutex_unlock(&finder->lock);
}

#define WRITE(finder, kind, tail, tail_size, ...) \
    write_record(finder, JOURNAL_##kind, &(Journal##kind){__VA_ARGS__}, sizeof(Journal##kind), \
                 tail, tail_size)

static guint name_id(LineFinder *finder, const char *name)
{
    guint id = name ? GPOINTER_TO_UINT(g_hash_table_lookup(finder->names, name)) : 0;
    if (name && !id) {
        id = g_hash_table_size(finder->names) + 1;
        g_hash_table_insert(finder->names, g_strdup(name), GUINT_TO_POINTER(id));
        WRITE(finder, SourceName, name, strlen(name), id);
    }
    return id;
}

static void add_file(LineFinder *finder, guint id, const char *path, gint64 build_time)
{
    g_autoptr(SourceText) text = path[0] == '/' ? source_text_read(path, NULL) : NULL;
    if (!text)
        return;
    if (finder->embeds_text)
        permissions_note_input(path);
    g_autoptr(GString) tail = g_string_append_c(g_string_new(text->sha256), '\0');
    g_string_append(tail, finder->embeds_text ? text->bytes : "");
    WRITE(finder, SourceFile, tail->str, tail->len, id, text->modified > build_time);
}

static void look_up(LineFinder *finder, const Lookup *lookup)
{
    Module *module = lookup->module;
    SourceLines *lines = module_source_lines(module);
    InlineChain chain = lines ? source_lines_find(lines, lookup->address) : (InlineChain){0};
    SourcePlace python_line = {.file = module->path, .line = lookup->address};
    if (module->kind == MODULE_PYTHON)
        chain = (InlineChain){.places = &python_line, .count = 1};
    gint64 build_time = lines ? source_lines_build_time(lines) : finder->start_time;
    guint8 places[MAX_INLINE_DEPTH * 3 * MAX_VARINT_BYTES], *end = places;
    for (const SourcePlace *place = chain.places; chain.count--; place++) {
        guint file = name_id(finder, place->file);
        if (file && g_hash_table_add(finder->files, GUINT_TO_POINTER(file)))
            add_file(finder, file, place->file, build_time);
        end = put_varint(end, name_id(finder, place->inlined));
        end = put_varint(put_varint(end, file), place->line);
    }
    if (end > places)
        WRITE(finder, FrameLines, places, (size_t)(end - places), lookup->frame_id);
}

static void close_module(gpointer module)
{
    module_forget_source_lines(module);
    module_unref(module);
}

/*
 * New frames soon become rare, and DWARF is most of the recorder's memory, of which a node may run
 * a hundred. It is let go after a pause that makes reading it again cheap by comparison, and that
 * grows each time that it had to be.
 */
static Lookup *next_lookup(LineFinder *finder, GHashTable *open_modules, gint64 cpu_time_at_start)
{
    Lookup *lookup = g_async_queue_try_pop(finder->lookups);
    if (lookup)
        return lookup;
    /* Being woken for each frame would cost more than looking it up. */
    g_async_queue_timeout_pop(finder->hurry, GATHERING_US);
    gint64 pause = thread_pause_after(cpu_time_at_start, SECOND, 3600 * SECOND);
    lookup = g_async_queue_timeout_pop(finder->lookups, pause / 1000);
    if (lookup)
        return lookup;
    g_hash_table_remove_all(open_modules);
    malloc_trim(0);
    return g_async_queue_pop(finder->lookups);
}

static void look_up_all(LineFinder *finder)
{
    g_autoptr(GHashTable) open_modules = g_hash_table_new_full(NULL, NULL, close_module, NULL);
    gint64 cpu_time_at_start = thread_cpu_time();
    for (;; finder->done++) {
        g_autofree Lookup *lookup = next_lookup(finder, open_modules, cpu_time_at_start);
        if (!lookup->module)
            return;
        look_up(finder, lookup);
        if (!g_hash_table_contains(open_modules, lookup->module))
            g_hash_table_add(open_modules, module_ref(lookup->module));
        module_unref(lookup->module);
    }
}

/* Below the draining thread, but not idle: the end of the run waits for it on a busy machine. */
static gpointer run_thread(gpointer data)
{
    LineFinder *finder = data;
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    G_GNUC_UNUSED int ignored = nice(NICENESS);
    look_up_all(finder);
    g_async_queue_push(finder->ended, finder);
    return NULL;
}

LineFinder *line_finder_new(Journal *journal, gboolean embeds_text)
{
    LineFinder *finder = g_new0(LineFinder, 1);
    finder->journal = journal;
    finder->embeds_text = embeds_text;
    finder->start_time = g_get_real_time() / G_USEC_PER_SEC;
    g_mutex_init(&finder->lock);
    finder->hurry = g_async_queue_new();
    finder->ended = g_async_queue_new();
    finder->lookups = g_async_queue_new();
    finder->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    finder->files = g_hash_table_new(NULL, NULL);
    return finder;
}

/* FALSE if it is stuck, as on a file server that does not answer. */
static gboolean wait_for_thread(LineFinder *finder)
{
    g_autoptr(Progress) progress = progress_new("Finding source lines");
    guint64 seen = finder->done;
    for (gint64 waited = 0; waited < PATIENCE_US; waited += LOOK_INTERVAL_US) {
        if (g_async_queue_timeout_pop(finder->ended, LOOK_INTERVAL_US)) {
            g_thread_join(finder->thread);
            return TRUE;
        }
        waited = finder->done == seen ? waited : 0;
        progress_update(progress, seen = finder->done, finder->added);
    }
    return FALSE;
}

guint64 line_finder_finish(LineFinder *finder)
{
    if (!finder)
        return 0;
    g_async_queue_push(finder->lookups, g_new0(Lookup, 1));
    g_async_queue_push(finder->hurry, finder);
    if (!finder->thread) {
        look_up_all(finder);
    } else if (!wait_for_thread(finder)) {
        /* The thread keeps all that it uses. */
        g_mutex_lock(&finder->lock);
        finder->journal = NULL;
        g_mutex_unlock(&finder->lock);
        return finder->added - finder->done;
    }
    g_mutex_clear(&finder->lock);
    g_async_queue_unref(finder->hurry);
    g_async_queue_unref(finder->ended);
    g_async_queue_unref(finder->lookups);
    g_hash_table_unref(finder->names);
    g_hash_table_unref(finder->files);
    g_free(finder);
    return 0;
}

void line_finder_add(LineFinder *finder, guint32 frame_id, Module *module, guint64 address)
{
    /* Where no thread can be had, the work waits for the end of the run. */
    if (!atomic_exchange(&finder->is_started, TRUE))
        finder->thread = g_thread_try_new("lines", run_thread, finder, NULL);
    finder->added++;
    Lookup lookup = {frame_id, module_ref(module), address};
    g_async_queue_push(finder->lookups, g_memdup2(&lookup, sizeof lookup));
}

gboolean line_finder_has_caught_up(LineFinder *finder)
{
    gboolean is_behind = finder && finder->done < finder->added;
    if (is_behind && g_async_queue_length(finder->hurry) <= 0)
        g_async_queue_push(finder->hurry, finder);
    return !is_behind;
}
