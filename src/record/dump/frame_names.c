#include "record/dump/frame_names.h"

#include "record/outside/generated_code.h"

struct FrameNamer {
    gboolean source_lines;
    GHashTable *frames;    /* by site; without lines */
    GHashTable *generated; /* symbol tables, by pid */
};

FrameNamer *frame_namer_new(gboolean source_lines)
{
    FrameNamer namer = {source_lines, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)symbol_table_free)};
    return g_memdup2(&namer, sizeof namer);
}

void frame_namer_free(FrameNamer *namer)
{
    g_hash_table_unref(namer->frames);
    g_hash_table_unref(namer->generated);
    g_free(namer);
}

static char *generated_name(FrameNamer *namer, const CodeSite *site)
{
    gpointer pid = GUINT_TO_POINTER(site->module->pid);
    SymbolTable *names = g_hash_table_lookup(namer->generated, pid);
    if (!names)
        g_hash_table_insert(namer->generated, pid, names = generated_code_names(site->module->pid));
    return symbol_table_name(names, site->offset, 0);
}

static const DumpFrame *frame_at(FrameNamer *namer, CodeSite *site)
{
    static const DumpFrameKind kinds[] = {[FRAME_ROLE_NATIVE] = DUMP_FRAME_NATIVE,
                                          [FRAME_ROLE_PYTHON] = DUMP_FRAME_PYTHON,
                                          [FRAME_ROLE_INTERPRETER] = DUMP_FRAME_INTERPRETER};
    DumpFrame *frame = g_hash_table_lookup(namer->frames, site);
    if (frame)
        return frame;
    gboolean is_python = site->module->kind == MODULE_PYTHON;
    SiteName found = is_python ? python_site_name(site) : code_site_name(site);
    g_autofree char *name = site->module->pid ? generated_name(namer, site) : found.name;
    const char *function = site->rule.is_signal_frame ? "[signal handler called]" : name;
    const char *module = g_intern_string(site->module->path);
    frame = g_new(DumpFrame, 1);
    *frame = (DumpFrame){kinds[python_classify_site(site, name)],
                         g_intern_string(function),
                         module,
                         is_python ? 0 : found.address,
                         is_python && found.address ? module : NULL,
                         is_python ? (guint32)found.address : 0};
    g_hash_table_insert(namer->frames, site, frame);
    return frame;
}

void frame_namer_classify(FrameNamer *namer, const Backtrace *backtrace)
{
    for (size_t i = 0; i < backtrace->count; i++)
        frame_at(namer, backtrace->frames[i].site);
}

/* Unpacking libc's debug file takes longer than all the rest, and its lines tell a user nothing. */
static void add_with_lines(const FrameNamer *namer, Module *module, DumpFrame frame, Array *frames)
{
    gboolean wants_lines =
        namer->source_lines && frame.kind == DUMP_FRAME_NATIVE && !module->is_libc;
    SourceLines *lines = wants_lines ? module_source_lines(module) : NULL;
    InlineChain chain = lines ? source_lines_find(lines, frame.address) : (InlineChain){0};
    for (guint i = 0; i < chain.count; i++) {
        const SourcePlace *place = &chain.places[i];
        frame.file = g_intern_string(place->file);
        frame.line = place->line;
        DumpFrame inlined = frame;
        inlined.kind = DUMP_FRAME_INLINED;
        inlined.function = g_intern_string(place->inlined);
        array_append(frames, &inlined, place->inlined != NULL);
    }
    array_add(frames, frame);
}

void frame_namer_name(FrameNamer *namer, const Backtrace *backtrace, Array *frames)
{
    gboolean has_python = FALSE;
    for (size_t i = 0; i < backtrace->count; i++)
        has_python |= backtrace->frames[i].site->module->kind == MODULE_PYTHON;
    array_set_size(frames, 0);
    for (size_t i = 0; i < backtrace->count; i++) {
        CodeSite *site = backtrace->frames[i].site;
        /* A program that weft launched makes its calls through the probes. */
        if (site->module->is_probe && i > 0)
            continue;
        DumpFrame frame = *frame_at(namer, site);
        if (frame.kind == DUMP_FRAME_INTERPRETER && !has_python)
            frame.kind = DUMP_FRAME_NATIVE;
        add_with_lines(namer, site->module, frame, frames);
    }
}
