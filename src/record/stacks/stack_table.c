#include "record/stacks/stack_table.h"

#include "record/stacks/python_frames.h"
#include "report/heap.h"

enum {
    /* A stack that has been pushed out is merely stored again, so memory stays flat. */
    REMEMBERED_STACKS = 1 << 17,
};

struct StackTable {
    Journal *journal;
    LineFinder *lines;
    GMutex lock; /* guards the rest, and the ids in modules and sites */
    guint32 module_count;
    guint32 frame_count;
    guint32 stack_count;
    guint32 forgotten_count; /* stacks with ids up to this are stored again when they recur */
    Module *no_stack;        /* that of the labels */
    GHashTable *labels;      /* their sites, by text */
    CodeSite no_leaf;
    struct {
        guint64 hash;
        guint32 id;
    } stacks[REMEMBERED_STACKS];
};

StackTable *stack_table_new(Journal *journal, LineFinder *lines)
{
    StackTable *table = g_new0(StackTable, 1);
    table->journal = journal;
    table->lines = lines;
    table->no_stack = module_new_unseen();
    table->labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_mutex_init(&table->lock);
    return table;
}

void stack_table_free(StackTable *table)
{
    if (!table)
        return;
    g_hash_table_unref(table->labels);
    module_unref(table->no_stack);
    g_mutex_clear(&table->lock);
    g_free(table);
}

static guint32 module_id(StackTable *table, Module *module)
{
    if (!module->journal_id) {
        module->journal_id = ++table->module_count;
        JournalModule record = {module->journal_id, module->kind != MODULE_FILE || module->image};
        journal_add_pair(table->journal, JOURNAL_Module, &record, sizeof record, module->path,
                         module->build_id ? module->build_id : "");
    }
    return module->journal_id;
}

static void add_frame(StackTable *table, const Frame *frame)
{
    static const FrameKind kinds[] = {[MODULE_FILE] = FRAME_IN_FILE,
                                      [MODULE_KERNEL] = FRAME_IN_KERNEL,
                                      [MODULE_GENERATED] = FRAME_IN_GENERATED_CODE,
                                      [MODULE_PYTHON] = FRAME_IN_FILE};
    CodeSite *site = frame->site;
    gboolean is_python = site->module->kind == MODULE_PYTHON;
    SiteName found = is_python ? python_site_name(site) : code_site_name(site);
    FrameRole role = python_classify_site(site, found.name);
    g_mutex_lock(&table->lock);
    if (!site->frame_id) {
        guint32 module = module_id(table, site->module);
        guint32 id = ++table->frame_count;
        JOURNAL_ADD_BYTES(table->journal, Frame, found.name, found.name ? strlen(found.name) : 0,
                          id, module, kinds[site->module->kind], (gint64)frame->ip,
                          (gint64)found.address, (gint64)found.function_start,
                          frame->by_frame_pointer, site->module->pid, role);
        site->frame_id = id;
        if (table->lines && (is_python ? found.address != 0 : site->module->image != NULL))
            line_finder_add(table->lines, id, site->module, found.address);
    }
    g_mutex_unlock(&table->lock);
    g_free(found.name);
}

CodeSite *stack_table_label(StackTable *table, const char *text)
{
    g_mutex_lock(&table->lock);
    CodeSite *site = g_hash_table_lookup(table->labels, text);
    if (!site) {
        site = g_new0(CodeSite, 1);
        site->module = table->no_stack;
        guint32 module = module_id(table, site->module);
        site->frame_id = ++table->frame_count;
        JOURNAL_ADD_TEXT(table->journal, Frame, text, site->frame_id, module, FRAME_IN_FILE);
        g_hash_table_insert(table->labels, g_strdup(text), site);
    }
    g_mutex_unlock(&table->lock);
    return site;
}

static void add_stack(StackTable *table, const Backtrace *backtrace, StackSource source, guint32 id)
{
    guint8 ids[MAX_FRAMES * 5], *end = ids;
    for (size_t i = 0; i < backtrace->count; i++)
        end = put_varint(end, backtrace->frames[i].site->frame_id);
    JOURNAL_ADD_BYTES(table->journal, Stack, ids, (size_t)(end - ids), id, source,
                      !backtrace->reached_root);
}

static gboolean is_remembered(const StackTable *table, guint32 id, StackSource source)
{
    return id > (source == STACK_SOURCE_HEAP ? 0 : table->forgotten_count);
}

static guint32 find_or_add_stack(StackTable *table, const Backtrace *backtrace, StackSource source,
                                 guint64 hash)
{
    __typeof__(table->stacks[0]) *known = &table->stacks[hash % REMEMBERED_STACKS];
    if (known->hash != hash || !is_remembered(table, known->id, source)) {
        known->hash = hash;
        known->id = ++table->stack_count;
        add_stack(table, backtrace, source, known->id);
    }
    return known->id;
}

void stack_table_add_frames(StackTable *table, const Backtrace *backtrace)
{
    for (size_t i = 0; i < backtrace->count; i++) {
        if (!backtrace->frames[i].site->frame_id)
            add_frame(table, &backtrace->frames[i]);
    }
}

guint32 stack_table_id(StackTable *table, const Backtrace *backtrace, StackSource source)
{
    guint64 hash = (guint64)(2 * source + !backtrace->reached_root + 1) << 32;
    for (size_t i = 0; i < backtrace->count; i++) {
        const Frame *frame = &backtrace->frames[i];
        if (!frame->site->frame_id)
            add_frame(table, frame);
        hash = (hash ^ frame->site->frame_id) * 0x9e3779b97f4a7c15ULL;
        hash ^= hash >> 29;
    }
    /* An instruction is mostly reached as it was the last time, and the table is far in memory. */
    CodeSite *leaf = backtrace->count ? backtrace->frames[0].site : &table->no_leaf;
    g_mutex_lock(&table->lock);
    if (leaf->last_stack_hash != hash || !is_remembered(table, leaf->last_stack_id, source)) {
        leaf->last_stack_hash = hash;
        leaf->last_stack_id = find_or_add_stack(table, backtrace, source, hash);
    }
    guint32 id = leaf->last_stack_id;
    g_mutex_unlock(&table->lock);
    return id;
}

void stack_table_forget(StackTable *table)
{
    g_mutex_lock(&table->lock);
    table->forgotten_count = table->stack_count;
    g_mutex_unlock(&table->lock);
}
