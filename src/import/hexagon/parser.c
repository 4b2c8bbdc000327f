#include "import/hexagon/parser.h"

#include "base/containers/array.h"
#include "base/json.h"
#include "base/string_append.h"
#include "report/hexagon.h"

enum {
    BITS_PER_LETTER = 6,
    LETTERS_PER_KEY = 10,
    MAX_TAG_LENGTH = 64,
    MAX_CHOICES = 6,
    MAX_SHOWN = 40,
    NOT_A_DIGIT = 0xff,
    /* The fields that every event has are numbered after its own. */
    FIELD_CY = EVENT_MAX_FIELDS,
    FIELD_TH,
    FIELD_OTHER,
};

/* A name of letters, digits and underscores as one number, whatever its case. 0 if too long. */
typedef guint64 Key;

typedef struct {
    const char *at;
    size_t length;
    Key key;
} Word;

typedef struct {
    Key fields[FIELD_OTHER];
    Key choices[EVENT_MAX_FIELDS][MAX_CHOICES];
    guint required; /* a bit for each field */
} TypeKeys;

struct Parser {
    guint8 letter_codes[256];
    guint8 digit_values[256];
    Key tag_keys[TAG_KNOWN_COUNT];
    TypeKeys types[TAG_KNOWN_COUNT + 1]; /* the last is for unknown tags */
    gint64 last_cycle_allowed;
    GHashTable *unknown_tags;
    GPtrArray *unknown_names;

    /* Of the line being read. */
    const char *at, *end;
    Word tag;
    GString *members;
    GString *value;
    GString *thread_name;
    GString *problem;
    LineEnding ending;
};

static Word word_at(const Parser *parser, const char *start)
{
    const char *at = start;
    Key key = 0;
    for (guint8 code; (code = parser->letter_codes[(guint8)*at]); at++)
        key = key << BITS_PER_LETTER | code;
    return (Word){start, at - start, at - start <= LETTERS_PER_KEY ? key : 0};
}

static void init_type_keys(const Parser *parser, const EventType *type, TypeKeys *keys)
{
    keys->fields[FIELD_CY] = word_at(parser, "CY").key;
    keys->fields[FIELD_TH] = word_at(parser, "TH").key;
    keys->required = type ? 1 << FIELD_CY | 1 << FIELD_TH : 0;
    for (guint i = 0; type && type->fields[i].name; i++) {
        const EventField *field = &type->fields[i];
        keys->fields[i] = word_at(parser, field->name).key;
        keys->required |= !field->is_optional << i;
        for (guint choice = 0; field->choices && field->choices[choice]; choice++)
            keys->choices[i][choice] = word_at(parser, field->choices[choice]).key;
    }
}

Parser *parser_new(gint64 last_cycle_allowed)
{
    Parser *parser = g_new0(Parser, 1);
    static const char letters[] = G_CSET_DIGITS G_CSET_A_2_Z "_";
    for (int c = 0; c < 256; c++) {
        const char *letter = c ? strchr(letters, g_ascii_toupper((char)c)) : NULL;
        parser->letter_codes[c] = letter ? letter - letters + 1 : 0;
        parser->digit_values[c] = g_ascii_xdigit_value((char)c);
    }
    for (guint tag = 0; tag < TAG_KNOWN_COUNT; tag++) {
        parser->tag_keys[tag] = word_at(parser, hexagon_event_types[tag].tag).key;
        init_type_keys(parser, &hexagon_event_types[tag], &parser->types[tag]);
    }
    init_type_keys(parser, NULL, &parser->types[TAG_KNOWN_COUNT]);
    parser->last_cycle_allowed = last_cycle_allowed;
    parser->unknown_tags = g_hash_table_new(g_str_hash, g_str_equal);
    parser->unknown_names = g_ptr_array_new_with_free_func(g_free);
    parser->members = g_string_new(NULL);
    parser->value = g_string_new(NULL);
    parser->thread_name = g_string_new(NULL);
    parser->problem = g_string_new(NULL);
    return parser;
}

void parser_free(Parser *parser)
{
    if (!parser)
        return;
    g_hash_table_unref(parser->unknown_tags);
    g_ptr_array_unref(parser->unknown_names);
    g_string_free(parser->members, TRUE);
    g_string_free(parser->value, TRUE);
    g_string_free(parser->thread_name, TRUE);
    g_string_free(parser->problem, TRUE);
    g_free(parser);
}

static int shown(size_t length)
{
    return MIN(length, MAX_SHOWN);
}

G_GNUC_PRINTF(2, 3) static gboolean refuse(Parser *parser, const char *format, ...)
{
    g_string_printf(parser->problem, "%.*s ", shown(parser->tag.length), parser->tag.at);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(parser->problem, format, arguments);
    va_end(arguments);
    return FALSE;
}

static inline gboolean is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static inline const char *after_spaces(const char *at)
{
    while (G_UNLIKELY(is_space(*at)))
        at++;
    return at;
}

static inline gboolean ends_field(const Parser *parser, const char *at)
{
    return *at == ',' || at == parser->end;
}

/* From `start` to the next comma, without spaces at its end. */
static size_t bare_length(const Parser *parser, const char *start)
{
    const char *end = memchr(start, ',', parser->end - start) ?: parser->end;
    while (end > start && is_space(end[-1]))
        end--;
    return end - start;
}

static gboolean refuse_value(Parser *parser, Word name, const char *wanted)
{
    return refuse(parser, "has '%.*s' for %.*s, which must be %s",
                  shown(bare_length(parser, parser->at)), parser->at, shown(name.length), name.at,
                  wanted);
}

/* A hexadecimal number without its 0x could be a decimal one, unless it is a single digit. */
static inline gboolean read_number(Parser *parser, FieldKind kind, guint64 most, guint64 *number)
{
    const char *at = parser->at, *digits = at;
    guint64 value = 0;
    gboolean is_valid = TRUE;
    if (at[0] == '0' && (at[1] | ' ') == 'x') {
        digits = at += 2;
        for (guint8 digit; (digit = parser->digit_values[(guint8)*at]) != NOT_A_DIGIT; at++) {
            is_valid &= !(value >> 60);
            value = value << 4 | digit;
        }
    } else {
        for (guint8 digit; (digit = *at - '0') < 10; at++) {
            is_valid &= !(value >> 60);
            value = value * 10 + digit;
        }
        is_valid &= kind == FIELD_DECIMAL || value < 10;
    }
    if (kind != FIELD_DECIMAL)
        parser->ending.digits = at - digits;
    is_valid &= at > digits && value <= most;
    at = after_spaces(at);
    if (!is_valid || !ends_field(parser, at))
        return FALSE;
    parser->at = at;
    *number = value;
    return TRUE;
}

/* How the dump escapes a quote is not known, so only one that ends the field closes the text. */
static gboolean read_quoted(Parser *parser, Word name)
{
    for (const char *at = parser->at + 1, *quote; (quote = memchr(at, '"', parser->end - at));) {
        const char *next = after_spaces(quote + 1);
        gboolean is_escaped = quote[-1] == '\\' && next != parser->end;
        string_append(parser->value, at, quote - at - is_escaped);
        if (!is_escaped && ends_field(parser, next)) {
            parser->at = next;
            return TRUE;
        }
        g_string_append_c(parser->value, '"');
        at = quote + 1;
    }
    return refuse(parser, "has no closing quote in %.*s", shown(name.length), name.at);
}

static gboolean read_text(Parser *parser, Word name)
{
    g_string_truncate(parser->value, 0);
    if (*parser->at == '"')
        return read_quoted(parser, name);
    size_t length = bare_length(parser, parser->at);
    string_append(parser->value, parser->at, length);
    parser->at = after_spaces(parser->at + length);
    return TRUE;
}

/* Keeps the value that was read last. */
static void add_member(Parser *parser, const char *name, size_t length)
{
    if (parser->members->len)
        g_string_append_c(parser->members, ',');
    append_json_string(parser->members, name, (gssize)length);
    g_string_append_c(parser->members, ':');
    append_json_string(parser->members, parser->value->str, (gssize)parser->value->len);
}

static gboolean read_text_field(Parser *parser, const EventField *field, Word name,
                                const HexagonEvent *event)
{
    if (!read_text(parser, name))
        return FALSE;
    add_member(parser, field->name, name.length);
    if (event->tag == TAG_SWTS)
        g_string_assign(parser->thread_name, parser->value->str);
    return TRUE;
}

static gboolean read_choice(Parser *parser, guint field, Word name, HexagonEvent *event)
{
    gboolean is_quoted = *parser->at == '"';
    Word word = word_at(parser, parser->at + is_quoted);
    const char *next = word.at + word.length;
    next = after_spaces(next + (is_quoted && *next == '"'));
    const Key *choices = parser->types[event->tag].choices[field];
    for (guint i = 0; i < MAX_CHOICES && choices[i] && ends_field(parser, next); i++) {
        if (choices[i] == word.key) {
            event->values[field] = i;
            event->filled |= 1 << field;
            parser->at = next;
            return TRUE;
        }
    }
    if (!word.length)
        return refuse_value(parser, name, "a word");
    parser->ending.is_unknown_choice = TRUE;
    return read_text_field(parser, &hexagon_event_types[event->tag].fields[field], name, event);
}

static inline gboolean read_own_field(Parser *parser, guint index, Word name, HexagonEvent *event)
{
    const EventField *field = &hexagon_event_types[event->tag].fields[index];
    if (field->kind == FIELD_CHOICE)
        return read_choice(parser, index, name, event);
    if (field->kind == FIELD_TEXT)
        return read_text_field(parser, field, name, event);
    static const char *const wanted[] = {
        [FIELD_DECIMAL] = "a decimal number of up to 32 bits",
        [FIELD_ADDRESS] = "0x and a hexadecimal number of up to 32 bits",
        [FIELD_WIDE] = "0x and a hexadecimal number of up to 64 bits",
    };
    event->filled |= 1 << index;
    guint64 most = field->kind == FIELD_WIDE ? G_MAXUINT64 : G_MAXUINT32;
    return read_number(parser, field->kind, most, &event->values[index]) ||
           refuse_value(parser, name, wanted[field->kind]);
}

static inline gboolean read_common_field(Parser *parser, guint index, Word name,
                                         HexagonEvent *event)
{
    guint64 most = index == FIELD_CY ? parser->last_cycle_allowed : HEXAGON_HARDWARE_THREADS - 1;
    guint64 number;
    if (!read_number(parser, FIELD_DECIMAL, most, &number)) {
        g_autofree char *wanted = g_strdup_printf("a number from 0 to %ju", (uintmax_t)most);
        return refuse_value(parser, name, wanted);
    }
    if (index == FIELD_CY)
        event->cycle = (gint64)number;
    else
        event->hardware_thread = (gint16)number;
    return TRUE;
}

/* A field that the type does not list: NAME=value, or a qualifier, which has no value. */
static gboolean read_other_field(Parser *parser, const char *start, const HexagonEvent *event)
{
    size_t length = bare_length(parser, start);
    const char *equals = memchr(start, '=', length);
    Word name = {start, equals ? (size_t)(equals - start) : length};
    while (name.length && is_space(start[name.length - 1]))
        name.length--;
    if (!equals && g_ascii_isdigit(*start))
        return refuse(parser,
                      "has '%.*s' without a field's name; if this is a :val dump, dump "
                      "the events again as :full",
                      shown(length), start);
    if (!name.length)
        return refuse(parser, "has '%.*s' without a field's name", shown(length), start);
    parser->at = after_spaces(equals ? equals + 1 : start + length);
    if (!read_text(parser, name))
        return FALSE;
    g_autofree char *folded =
        event->tag < TAG_KNOWN_COUNT ? NULL : g_ascii_strup(start, (gssize)name.length);
    add_member(parser, folded ?: start, folded ? strlen(folded) : name.length);
    return TRUE;
}

static inline guint find_field(const TypeKeys *keys, Key key, guint expected)
{
    if (!key)
        return FIELD_OTHER;
    if (G_LIKELY(keys->fields[expected] == key))
        return expected;
    guint index = 0;
    while (index < FIELD_OTHER && keys->fields[index] != key)
        index++;
    return index;
}

static inline void begin_field(LineEnding *ending)
{
    if (ending->digits && ending->digits - 1 < ending->fewest_digits - 1)
        ending->fewest_digits = ending->digits;
    ending->digits = 0;
    ending->is_unknown_choice = FALSE;
}

/* Sets a bit in `seen` for each field. */
static gboolean read_fields(Parser *parser, HexagonEvent *event, guint *seen)
{
    const TypeKeys *keys = &parser->types[event->tag];
    for (guint expected = FIELD_CY; parser->at != parser->end;) {
        parser->at = after_spaces(parser->at + 1);
        begin_field(&parser->ending);
        if (G_UNLIKELY(ends_field(parser, parser->at)))
            continue;
        Word name = word_at(parser, parser->at);
        const char *equals = after_spaces(name.at + name.length);
        guint index = *equals == '=' ? find_field(keys, name.key, expected) : FIELD_OTHER;
        if (G_UNLIKELY(index == FIELD_OTHER)) {
            *seen |= (*equals == '=') << FIELD_OTHER;
            if (!read_other_field(parser, name.at, event))
                return FALSE;
            continue;
        }
        if (G_UNLIKELY(*seen >> index & 1))
            return refuse(parser, "has %.*s twice", (int)name.length, name.at);
        *seen |= 1 << index;
        parser->at = after_spaces(equals + 1);
        if (!(index < FIELD_CY ? read_own_field(parser, index, name, event)
                               : read_common_field(parser, index, name, event)))
            return FALSE;
        expected = (index + 1) % FIELD_OTHER;
    }
    return TRUE;
}

static gboolean check_complete(Parser *parser, guint tag, guint seen)
{
    guint missing = parser->types[tag].required & ~seen;
    if (G_LIKELY(!missing))
        return TRUE;
    const char *name = missing >> FIELD_CY & 1 ? "CY"
                       : missing >> FIELD_TH & 1
                           ? "TH"
                           : hexagon_event_types[tag].fields[__builtin_ctz(missing)].name;
    return refuse(parser, "lacks the field %s", name);
}

static gboolean number_unknown_tag(Parser *parser, HexagonEvent *event)
{
    if (parser->tag.length > MAX_TAG_LENGTH)
        return refuse(parser, "is longer than the limit of %d letters for a tag", MAX_TAG_LENGTH);
    char name[MAX_TAG_LENGTH + 1] = {0};
    for (size_t i = 0; i < parser->tag.length; i++)
        name[i] = g_ascii_toupper(parser->tag.at[i]);
    guint tag = GPOINTER_TO_UINT(g_hash_table_lookup(parser->unknown_tags, name));
    if (!tag) {
        if (parser->unknown_names->len == MAX_UNKNOWN_TAGS)
            return refuse(parser, "is one more than the limit of %d unknown tags",
                          MAX_UNKNOWN_TAGS);
        tag = TAG_KNOWN_COUNT + parser->unknown_names->len;
        char *copy = g_strdup(name);
        g_ptr_array_add(parser->unknown_names, copy);
        g_hash_table_insert(parser->unknown_tags, copy, GUINT_TO_POINTER(tag));
    }
    event->tag = tag;
    return TRUE;
}

static gboolean mentions_cycle(const Parser *parser)
{
    for (const char *at = parser->tag.at; (at = memchr(at, ',', parser->end - at));) {
        Word name = word_at(parser, after_spaces(++at));
        if (name.key == parser->types[0].fields[FIELD_CY] &&
            *after_spaces(name.at + name.length) == '=')
            return TRUE;
    }
    return FALSE;
}

/* Whatever has a CY was meant to be an event, and is not passed over. */
static LineKind judge_text(Parser *parser)
{
    if (!mentions_cycle(parser))
        return LINE_TEXT;
    g_string_printf(parser->problem, "'%.*s' is not an event's tag",
                    shown(bare_length(parser, parser->tag.at)), parser->tag.at);
    return LINE_MALFORMED;
}

/* Without a CY, only capitals tell "VERSION,MAJOR=1" from a title such as "Run 3, size=8". */
static LineKind read_unknown(Parser *parser, HexagonEvent *event)
{
    guint seen = 0;
    if (!read_fields(parser, event, &seen))
        return mentions_cycle(parser) ? LINE_MALFORMED : LINE_TEXT;
    gboolean is_event = seen != 0;
    for (size_t i = 0; i < parser->tag.length && !(seen >> FIELD_CY & 1); i++)
        is_event &= !g_ascii_islower(parser->tag.at[i]);
    if (!is_event)
        return LINE_TEXT;
    return number_unknown_tag(parser, event) ? LINE_EVENT : LINE_MALFORMED;
}

static void keep_text(Parser *parser, HexagonEvent *event)
{
    if (event->tag == TAG_SWTS) {
        g_string_append_c(parser->members, '\0');
        string_append(parser->members, parser->thread_name->str, parser->thread_name->len);
    }
    event->text = g_memdup2(parser->members->str, parser->members->len + 1);
}

LineKind parser_read(Parser *parser, const char *line, size_t length, HexagonEvent *event)
{
    parser->end = line + length;
    line = after_spaces(line);
    if (line == parser->end || *line == '#')
        return LINE_BLANK;
    parser->tag = word_at(parser, line);
    parser->at = after_spaces(line + parser->tag.length);
    if (*parser->at != ',' || !g_ascii_isalpha(*line))
        return line[strspn(line, ", \t\r")] ? judge_text(parser) : LINE_BLANK;

    guint tag = 0, seen = 0;
    while (tag < TAG_KNOWN_COUNT && parser->tag_keys[tag] != parser->tag.key)
        tag++;
    *event = (HexagonEvent){event->cycle, .tag = tag, .hardware_thread = NO_HARDWARE_THREAD};
    parser->members->len = 0;
    LineKind kind = LINE_MALFORMED;
    if (tag == TAG_KNOWN_COUNT)
        kind = read_unknown(parser, event);
    else if (read_fields(parser, event, &seen) && check_complete(parser, tag, seen))
        kind = LINE_EVENT;
    if (kind == LINE_EVENT && parser->members->len)
        keep_text(parser, event);
    return kind;
}

const char *parser_problem(const Parser *parser)
{
    return parser->problem->str;
}

LineEnding parser_ending(const Parser *parser)
{
    return parser->ending;
}

const char *parser_tag_name(const Parser *parser, guint tag)
{
    return tag < TAG_KNOWN_COUNT ? hexagon_event_types[tag].tag
                                 : parser->unknown_names->pdata[tag - TAG_KNOWN_COUNT];
}
