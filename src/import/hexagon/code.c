#include "import/hexagon/code.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/containers/key_set.h"
#include "base/error.h"
#include "symbols/elf_image.h"
#include "symbols/source_lines.h"
#include "symbols/symbol_table.h"

enum {
    EVERY_ASID = -1,
    RECENT_BITS = 16,
    /* Beyond this many, sites are forgotten, and get new rows when they come again. */
    MAX_REMEMBERED_SITES = 1 << 18,
    /* In the key of a function, these take the place of its program's number. */
    KEY_CALLEE = -1,
    KEY_UNKNOWN = -2,
    KEY_INTERRUPT = -3,
    KEY_TRAP = -4,
};

typedef struct {
    guint64 address;
    Cursor bytes;
} CodeSection;

typedef struct {
    char *path;
    gint64 module; /* the path, in StringIds */
    gint64 asid;
    int fd;
    Elf *elf;
    SymbolTable *functions, *variables;
    SourceLines *lines;
    Array *sections;
    gboolean was_used;
} Program;

/* What was last found out about an address. */
typedef struct {
    Address at;
    gboolean is_filled;
    guint32 site;
    Function *symbol;
    const Function *site_function;
} Recent;

struct Code {
    Import *import;
    GPtrArray *programs; /* those for one address space come first */
    KeySet function_keys, site_keys, variable_keys;
    GPtrArray *functions;
    guint32 forgotten_sites;
    gboolean has_looked_up;
    Recent recent[1 << RECENT_BITS];
};

static void program_free(Program *program)
{
    source_lines_free(program->lines);
    symbol_table_free(program->functions);
    symbol_table_free(program->variables);
    array_unref(program->sections);
    elf_end(program->elf);
    if (program->fd >= 0)
        close(program->fd);
    g_free(program->path);
    g_free(program);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

/* "ELF@ASID", unless a file has that very name. */
static gboolean split_asid(Program *program, GError **error)
{
    char *at = strrchr(program->path, '@');
    program->asid = EVERY_ASID;
    if (!at || strchr(at, '/') || g_file_test(program->path, G_FILE_TEST_EXISTS))
        return TRUE;
    gboolean is_hex = g_ascii_strncasecmp(at + 1, "0x", 2) == 0;
    guint64 asid;
    if (!g_ascii_string_to_unsigned(at + (is_hex ? 3 : 1), is_hex ? 16 : 10, 0, G_MAXUINT32, &asid,
                                    NULL))
        return fail_usage(error, "--symbols takes a number after the @, such as 0x1f, not '%s'",
                          at + 1);
    program->asid = (gint64)asid;
    *at = '\0';
    return TRUE;
}

static void read_code_sections(Program *program)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(program->elf, section));) {
        gboolean is_code = gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR;
        Elf_Data *data = is_code ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf)
            array_append(program->sections,
                         &(CodeSection){header.sh_addr, cursor_over(data->d_buf, data->d_size)}, 1);
    }
}

static Program *program_open(Import *import, const char *argument, GError **error)
{
    g_autoptr(Program) program = g_new(Program, 1);
    *program = (Program){g_strdup(argument), .fd = -1, .sections = array_new(sizeof(CodeSection))};
    if (!split_asid(program, error))
        return NULL;
    program->fd = open(program->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (program->fd < 0) {
        set_errno_error(error, "cannot read %s", program->path);
        return NULL;
    }
    program->elf = elf_open_fd(program->fd);
    GElf_Ehdr header;
    if (!program->elf || !gelf_getehdr(program->elf, &header)) {
        (void)fail_with(error, "%s is not an ELF file", program->path);
        return NULL;
    }
    if (header.e_machine == EM_QDSP6)
        read_code_sections(program);
    else
        import_note(import, SEVERITY_WARNING, "%s is not a program for Hexagon", program->path);

    g_autofree char *absolute = g_canonicalize_filename(program->path, NULL);
    g_autofree char *valid = g_utf8_make_valid(absolute, -1);
    program->module = report_writer_string(import->writer, valid);
    program->functions = symbol_table_new();
    program->variables = symbol_table_new();
    symbol_table_add_elf(program->functions, program->elf);
    symbol_table_add_elf_data(program->variables, program->elf);
    program->lines = source_lines_new(program->fd, absolute);
    return g_steal_pointer(&program);
}

Code *code_new(Import *import, GError **error)
{
    g_autoptr(Code) code = g_new0(Code, 1);
    code->import = import;
    code->programs = g_ptr_array_new_with_free_func((GDestroyNotify)program_free);
    code->functions = g_ptr_array_new_with_free_func(g_free);
    int specific_count = 0;
    for (const char *const *each = import->request->symbols; each && *each; each++) {
        Program *program = program_open(import, *each, error);
        if (!program)
            return NULL;
        g_ptr_array_insert(code->programs, program->asid == EVERY_ASID ? -1 : specific_count++,
                           program);
    }
    return g_steal_pointer(&code);
}

void code_free(Code *code)
{
    if (!code)
        return;
    g_ptr_array_unref(code->programs);
    g_ptr_array_unref(code->functions);
    key_set_clear(&code->function_keys);
    key_set_clear(&code->site_keys);
    key_set_clear(&code->variable_keys);
    g_free(code);
}

typedef struct {
    Program *program; /* NULL if there is no such symbol */
    gint64 number;
    SymbolExtent extent;
} Found;

/* A label without a size, such as _end, reaches far, so it yields to another file's symbol. */
static Found find_symbol(const Code *code, Address at, gboolean is_variable)
{
    Found best = {0};
    for (guint i = 0; i < code->programs->len && !best.extent.size; i++) {
        Program *program = code->programs->pdata[i];
        if (program->asid != EVERY_ASID && program->asid != at.asid)
            continue;
        SymbolExtent extent =
            symbol_table_find(is_variable ? program->variables : program->functions, at.address);
        if (extent.name && (!best.program || extent.size))
            best = (Found){program, i, extent};
    }
    return best;
}

static gint64 text_id(const Code *code, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return report_writer_string(code->import->writer, valid);
}

typedef struct {
    Value file, line;
} Line;

static Line line_at(const Code *code, const Program *program, guint64 address, gboolean outermost)
{
    InlineChain chain =
        program && program->lines ? source_lines_find(program->lines, address) : (InlineChain){0};
    const SourcePlace *place = chain.count ? &chain.places[outermost ? chain.count - 1 : 0] : NULL;
    return place && place->file ? (Line){value_int(text_id(code, place->file)),
                                         value_int_if(place->line != 0, place->line)}
                                : (Line){0};
}

static char *function_name(gint64 owner, guint32 number, const Found *symbol)
{
    switch (owner) {
    case KEY_CALLEE:
        return g_strdup_printf("0x%x", number);
    case KEY_UNKNOWN:
        return g_strdup("[unknown]");
    case KEY_INTERRUPT:
        return g_strdup_printf("[interrupt %u]", number);
    case KEY_TRAP:
        return g_strdup_printf("[trap %u]", number);
    default:
        return symbol_readable_name(symbol->extent.name);
    }
}

static Function *function_of(Code *code, gint64 owner, guint32 entry, const Found *symbol)
{
    guint32 number = key_set_add(&code->function_keys, KEY_OF(owner, entry));
    if (number < code->functions->len)
        return code->functions->pdata[number];

    g_autofree char *name = function_name(owner, entry, symbol);
    Program *program = symbol->program;
    gboolean has_entry = owner >= KEY_CALLEE;
    Function *function = g_new(Function, 1);
    *function = (Function){number + 1, has_entry ? entry : 0, text_id(code, name), program != NULL};
    g_ptr_array_add(code->functions, function);
    guint32 size = symbol->extent.size;
    if (size && symbol_table_find(program->functions, entry + size - 1).start == entry)
        function->size = size;
    Line line = line_at(code, program, entry, TRUE);
    REPORT_ADD(code->import->writer, WEFT_HEXAGON_FUNCTIONS, .id = value_int(function->id),
               .nameId = value_int(function->name), .isMarker = value_int(owner <= KEY_INTERRUPT),
               .moduleId = value_int_if(program != NULL, program ? program->module : 0),
               .address = value_int_if(has_entry, entry), .fileId = line.file, .line = line.line);
    if (program)
        program->was_used = TRUE;
    return function;
}

static inline guint recent_slot(Address at)
{
    return (at.address + at.asid) * 0x9e3779b1 >> (32 - RECENT_BITS);
}

void code_expect(const Code *code, Address at)
{
    __builtin_prefetch(&code->recent[recent_slot(at)]);
}

static inline Recent *recent_at(Code *code, Address at)
{
    Recent *recent = &code->recent[recent_slot(at)];
    if (G_LIKELY(recent->is_filled && recent->at.address == at.address &&
                 recent->at.asid == at.asid))
        return recent;
    Found found = find_symbol(code, at, FALSE);
    *recent = (Recent){at, TRUE};
    if (found.program)
        recent->symbol = function_of(code, found.number, found.extent.start, &found);
    code->has_looked_up = TRUE;
    return recent;
}

Function *code_symbol(Code *code, Address at)
{
    return code->programs->len ? recent_at(code, at)->symbol : NULL;
}

Function *code_callee(Code *code, Address at)
{
    return code_symbol(code, at) ?: function_of(code, KEY_CALLEE, at.address, &(Found){0});
}

Function *code_known_callee(const Code *code, Address at)
{
    guint32 number = key_set_find(&code->function_keys, KEY_OF(KEY_CALLEE, at.address));
    return number == KEY_ABSENT ? NULL : code->functions->pdata[number];
}

Function *code_unknown(Code *code)
{
    return function_of(code, KEY_UNKNOWN, 0, &(Found){0});
}

Function *code_marker(Code *code, gboolean is_trap, guint32 number)
{
    return function_of(code, is_trap ? KEY_TRAP : KEY_INTERRUPT, number, &(Found){0});
}

guint code_function_count(const Code *code)
{
    return code->functions->len;
}

gint64 code_site(Code *code, Address at, const Function *function)
{
    Recent *recent = recent_at(code, at);
    if (G_LIKELY(recent->site_function == function))
        return recent->site;
    if (code->site_keys.count == MAX_REMEMBERED_SITES) {
        code->forgotten_sites += code->site_keys.count;
        key_set_clear(&code->site_keys);
        code->site_keys = (KeySet){0};
    }
    guint32 known = code->site_keys.count;
    guint32 number = key_set_add(&code->site_keys, KEY_OF((gint64)function->id << 32 | at.address));
    recent->site_function = function;
    recent->site = 1 + code->forgotten_sites + number;
    if (number == known) {
        Line line = line_at(code, find_symbol(code, at, FALSE).program, at.address, FALSE);
        REPORT_ADD(code->import->writer, WEFT_HEXAGON_SITES, value_int(recent->site),
                   value_int(at.address), value_int(function->id), line.file, line.line);
    }
    return recent->site;
}

gint64 code_variable(Code *code, Address at)
{
    Found found = find_symbol(code, at, TRUE);
    if (!found.program)
        return 0;
    guint32 known = code->variable_keys.count;
    gint64 id = 1 + key_set_add(&code->variable_keys, KEY_OF(found.number, found.extent.start));
    if (id > known) {
        g_autofree char *name = symbol_readable_name(found.extent.name);
        REPORT_ADD(code->import->writer, WEFT_HEXAGON_DATA, value_int(id),
                   value_int(text_id(code, name)), value_int(found.program->module),
                   value_int(found.extent.start), value_int(found.extent.size));
        found.program->was_used = TRUE;
    }
    return id;
}

PacketKind code_packet(const Code *code, Address at)
{
    const Program *program = find_symbol(code, at, FALSE).program;
    for (guint i = 0; program && i < program->sections->len; i++) {
        CodeSection section = array_index(program->sections, CodeSection, i);
        if (at.address - section.address < cursor_left(&section.bytes)) {
            cursor_take(&section.bytes, at.address - section.address);
            return packet_kind(section.bytes);
        }
    }
    return PACKET_UNKNOWN;
}

void code_finish(const Code *code)
{
    for (guint i = 0; i < code->programs->len && code->has_looked_up; i++) {
        const Program *program = code->programs->pdata[i];
        if (!program->was_used)
            import_note(code->import, SEVERITY_WARNING,
                        "no address in the log has a symbol in %s; is it the program that ran%s?",
                        program->path, program->asid == EVERY_ASID ? "" : " with that ASID");
    }
}
