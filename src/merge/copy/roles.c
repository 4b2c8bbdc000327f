#include "merge/copy/roles.h"

#include <string.h>

#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define KEY_COMMENT "Key of the row"

/* Each has names between spaces. A name is "column", or "TABLE.column" for one table alone. */
static const struct {
    SchemaRoleKind kind;
    const char *names;
    const char *target;
} by_name[] = {
    {ROLE_TIME, " start end timestamp startedAt endedAt openedAt closedAt "},
    {ROLE_GLOBAL_ID, " globalTid endGlobalTid globalPid globalVid "},
    {ROLE_HARDWARE_ID, " hwId "},
    {ROLE_VM_ID, " vmId "},
    {ROLE_PID, " pid processId "},
    {ROLE_STRING, " nameId textId "},
    {ROLE_KEY, " OSRT_FILE_ACCESS_DESCRIPTORS.fileAccessId OSRT_ARGUMENTS.id "
               "GENERIC_EVENTS.genericEventId "},
    {ROLE_REFERENCE, " genericEventId ", "GENERIC_EVENTS"},

    /* Ids that mean something only beside their row's process or host, and so cannot collide. */
    {ROLE_PLAIN,
     " correlationId endCorrelationId rangeId domainId threadId "
     "deviceId contextId greenContextId streamId nullStreamId parentContextId gridId eventId "
     "eventSyncId srcId deprecatedSrcId srcDeviceId srcContextId dstDeviceId dstContextId "
     "graphId graphExecId graphNodeId originalGraphId originalGraphNodeId gpuId cudaId "
     "parallelId taskId parentTaskId newTaskId priorTaskId nextTaskId waitId "
     "shortContextId longContextId commUid groupRootUid "},
    /* Lengths of time, and times on other clocks. */
    {ROLE_PLAIN, " duration rawTimestamp utcEpochNs "},
};

static gboolean is_listed(const char *names, const char *table, const char *column)
{
    char name[160];
    int length = table ? g_snprintf(name, sizeof name, " %s.%s ", table, column)
                       : g_snprintf(name, sizeof name, " %s ", column);
    return length < (int)sizeof name && strstr(names, name);
}

static gboolean find_by_name(const char *table, const char *column, SchemaRole *role)
{
    for (int is_general = 0; is_general < 2; is_general++) {
        for (size_t i = 0; i < G_N_ELEMENTS(by_name); i++) {
            if (is_listed(by_name[i].names, is_general ? NULL : table, column)) {
                *role = (SchemaRole){by_name[i].kind, g_intern_string(by_name[i].target)};
                return TRUE;
            }
        }
    }
    return FALSE;
}

/* The word that follows `phrase` in `text`, interned, or NULL. */
static const char *word_after(const char *text, const char *phrase)
{
    const char *start = strstr(text, phrase);
    if (!start)
        return NULL;
    start += strlen(phrase);
    g_autofree char *word = g_strndup(start, strspn(start, WORD_CHARACTERS));
    return *word ? g_intern_string(word) : NULL;
}

SchemaRole role_of_undeclared(const char *table, const char *column, const char *comment,
                              gboolean is_rowid)
{
    if (g_str_has_prefix(table, "ENUM_"))
        return (SchemaRole){ROLE_PLAIN};
    if (strstr(comment, "StringId"))
        return (SchemaRole){ROLE_STRING};
    SchemaRole role;
    if (find_by_name(table, column, &role))
        return role;
    if (strstr(comment, "GlobalId"))
        return (SchemaRole){ROLE_GLOBAL_ID};
    if (strstr(comment, "timestamp (ns)"))
        return (SchemaRole){ROLE_TIME};
    const char *target = word_after(comment, "REFERENCES ");
    if (target && !g_str_has_prefix(target, "ENUM_") && !g_str_equal(target, "UnwindMethodType"))
        return (SchemaRole){ROLE_REFERENCE, target};
    return (SchemaRole){is_rowid || strstr(comment, KEY_COMMENT) ? ROLE_KEY : ROLE_PLAIN};
}

char *role_comment(SchemaRole role)
{
    switch (role.kind) {
    case ROLE_TIME:
        return g_strdup("A timestamp (ns)");
    case ROLE_STRING:
        return g_strdup("In StringIds");
    case ROLE_GLOBAL_ID:
        return g_strdup("A GlobalId");
    case ROLE_KEY:
        return g_strdup(KEY_COMMENT);
    case ROLE_REFERENCE:
        return g_strconcat("REFERENCES ", role.target, NULL);
    default:
        return g_strdup("As in the input");
    }
}

/* Where the comment, quoted text, word or single character at `at` ends. */
static const char *end_of_token(const char *at)
{
    if (g_str_has_prefix(at, "--"))
        return strchrnul(at, '\n');
    if (g_str_has_prefix(at, "/*")) {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at + strlen(at);
    }
    if (strchr("\"'`[", *at)) {
        const char *end = strchrnul(at + 1, *at == '[' ? ']' : *at);
        return end + (*end != '\0');
    }
    return at + MAX(strspn(at, WORD_CHARACTERS), 1);
}

static void free_comment(void *comment)
{
    g_string_free(comment, TRUE);
}

/* A comment after a comma is still about the column before it. */
GHashTable *ddl_column_comments(const char *sql)
{
    GHashTable *comments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_comment);
    GString *comment = NULL;
    gboolean expects_name = FALSE;
    int depth = 0;
    for (const char *at = sql, *end; *at; at = end) {
        end = end_of_token(at);
        gboolean is_quoted = strchr("\"`[", *at) && end - at >= 2;
        if (expects_name && (is_quoted || strchr(WORD_CHARACTERS, *at))) {
            comment = g_string_new(NULL);
            g_hash_table_replace(
                comments, g_ascii_strdown(at + is_quoted, end - at - 2 * is_quoted), comment);
            expects_name = FALSE;
            continue;
        }
        depth += (*at == '(') - (*at == ')');
        expects_name |= depth == 1 && (*at == '(' || *at == ',');
        if (comment)
            g_string_append_len(comment, at, end - at);
    }
    return comments;
}
