#include "record/stacks/python_scopes.h"

#include "base/containers/array.h"

/* A `def` or a `class`. */
typedef struct {
    char *name;
    gboolean is_class;
    gint32 first_line;         /* that of its first decorator */
    gint32 header_end;         /* the last line of the statement that opens it */
    gboolean is_one_statement; /* its body follows the colon */
    gint32 last_line;
    size_t indent;
    gint parent; /* -1 at the top */
} Scope;

struct PythonScopes {
    Array *all; /* in the order of the source */
};

typedef struct {
    const char *at;
    gint32 line;
    char last; /* the last character of the statement that was passed */
} Reader;

static void pass_string(Reader *in)
{
    char quote = *in->at;
    size_t quotes = in->at[1] == quote && in->at[2] == quote ? 3 : 1, run = 0;
    for (in->at += quotes; *in->at && run < quotes && (quotes == 3 || *in->at != '\n'); in->at++) {
        run = *in->at == quote ? run + 1 : 0;
        in->at += *in->at == '\\' && in->at[1];
        in->line += *in->at == '\n';
    }
}

/* Stops at the newline that ends the statement. */
static void pass_statement(Reader *in)
{
    for (int depth = 0; *in->at && (*in->at != '\n' || depth > 0);) {
        char next = *in->at;
        in->last = next == '#' || g_ascii_isspace(next) ? in->last : next;
        if (next == '#') {
            in->at += strcspn(in->at, "\n");
        } else if (next == '"' || next == '\'') {
            pass_string(in);
        } else {
            depth += (strchr("([{", next) != NULL) - (strchr(")]}", next) != NULL);
            in->at += next == '\\' && in->at[1] == '\r';
            in->at += next == '\\' && in->at[1];
            in->line += *in->at++ == '\n';
        }
    }
}

static gboolean take_word(const char **at, const char *word)
{
    size_t blanks = g_str_has_prefix(*at, word) ? strspn(*at + strlen(word), " \t") : 0;
    *at += blanks ? strlen(word) + blanks : 0;
    return blanks > 0;
}

static Scope *scope_at(const PythonScopes *scopes, gint index)
{
    return &array_index(scopes->all, Scope, index);
}

static void clear_scope(gpointer scope)
{
    g_free(((Scope *)scope)->name);
}

PythonScopes *python_scopes_new(const char *source)
{
    PythonScopes *scopes = g_new(PythonScopes, 1);
    scopes->all = array_new(sizeof(Scope));
    array_set_clear_func(scopes->all, clear_scope);
    gint open = -1;
    gint32 decorated_from = 0;
    for (Reader in = {source, 1}; *in.at; in.line++, in.at += *in.at == '\n') {
        size_t indent = strspn(in.at, " \t\f");
        const char *start = in.at += indent;
        gint32 line = in.line;
        pass_statement(&in);
        if (strchr("#\r\n", *start))
            continue;
        for (; open >= 0 && scope_at(scopes, open)->indent >= indent;
             open = scope_at(scopes, open)->parent)
            scope_at(scopes, open)->last_line = line - 1;
        gint32 first_line = decorated_from ?: line;
        decorated_from = *start == '@' ? first_line : 0;
        take_word(&start, "async");
        gboolean is_class = take_word(&start, "class");
        if (!is_class && !take_word(&start, "def"))
            continue;
        Scope scope = {g_strndup(start, strcspn(start, " \t(:\\\n")),
                       is_class,
                       first_line,
                       in.line,
                       in.last != ':',
                       G_MAXINT32,
                       indent,
                       open};
        open = (gint)array_add(scopes->all, scope)->len - 1;
    }
    return scopes;
}

void python_scopes_free(PythonScopes *scopes)
{
    array_unref(scopes->all);
    g_free(scopes);
}

char *python_scopes_qualify(const PythonScopes *scopes, const char *name, gint32 first_line)
{
    gint index = -1;
    for (guint i = 0; i < scopes->all->len && scope_at(scopes, (gint)i)->first_line <= first_line;
         i++)
        index = scope_at(scopes, (gint)i)->last_line >= first_line ? (gint)i : index;
    if (index < 0 || g_str_equal(name, "<module>"))
        return g_strdup(name);
    /* A lambda or a comprehension has no statement of its own. */
    const Scope *scope = scope_at(scopes, index);
    if (*name != '<' && !(g_str_equal(scope->name, name) && first_line <= scope->header_end))
        return g_strdup(name);
    if (*name != '<' || (first_line <= scope->header_end && !scope->is_one_statement))
        index = scope->parent;
    GString *qualified = g_string_new(name);
    for (; index >= 0; index = scope->parent) {
        scope = scope_at(scopes, index);
        g_string_prepend(qualified, scope->is_class ? "." : ".<locals>.");
        g_string_prepend(qualified, scope->name);
    }
    return g_string_free(qualified, FALSE);
}
