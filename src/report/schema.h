/* The report's tables. tables/ declares each once, for its DDL, its writer and docs/schema.md. */
#pragma once

#include <glib.h>

#include "report/tables/common.h"
#include "report/tables/counters.h"
#include "report/tables/cpu.h"
#include "report/tables/cuda.h"
#include "report/tables/general.h"
#include "report/tables/graphics.h"
#include "report/tables/hexagon.h"
#include "report/tables/merge.h"
#include "report/tables/mpi.h"
#include "report/tables/openmp.h"
#include "report/tables/source.h"
#include "report/tables/usage.h"

/* Raise it only with a reader for every earlier version. */
#define WEFT_FORMAT_VERSION 1
/* In META_DATA_EXPORT of a merged report: some of its rows are from another tool. */
#define HAS_FOREIGN_ROWS_KEY "WEFT_HAS_FOREIGN_ROWS"
/* In META_DATA_CAPTURE: the value of --command-lines. */
#define COMMAND_LINES_KEY "WEFT_COMMAND_LINES"
/* There too: the --snapshot-when that caused it. With _RANGE, _THREAD, _START and _END, the
 * instance. */
#define TRIGGER_KEY "WEFT_TRIGGER"

#define SCHEMA_TABLES(T) \
    GENERAL_TABLES(T) \
    CPU_TABLES(T) \
    USAGE_TABLES(T) \
    CUDA_TABLES(T) \
    OPENMP_TABLES(T) \
    MPI_TABLES(T) \
    GRAPHICS_TABLES(T) COUNTER_TABLES(T) SOURCE_TABLES(T) HEXAGON_TABLES(T) MERGE_TABLES(T)

#define SCHEMA_TABLE_ID(name, meaning) TABLE_##name,
typedef enum {
    SCHEMA_TABLES(SCHEMA_TABLE_ID) TABLE_COUNT
} TableId;

typedef enum {
    SCHEMA_KEY, /* the row's number, chosen by SQLite if left out */
    SCHEMA_INT,
    SCHEMA_INT_OR_NULL,
    SCHEMA_REAL_OR_NULL,
    SCHEMA_TEXT,
    SCHEMA_TEXT_OR_NULL,
} SchemaType;

/* What a column's integers stand for. Merging renumbers by it, and readers show names by it. */
typedef enum {
    ROLE_PLAIN,       /* a quantity, a text, or a time on another clock */
    ROLE_EXTERNAL_ID, /* given by the program or its libraries, such as a stream's */
    ROLE_ENUM,        /* a value in the table `target` */
    ROLE_KEY,         /* numbers the rows of its table */
    ROLE_REFERENCE,   /* such a number in the table `target` */
    ROLE_STRING,      /* an id in StringIds */
    ROLE_TIME,        /* a moment on the report's clock */
    ROLE_THREAD,      /* a globalTid */
    ROLE_PROCESS,     /* a globalPid */
    ROLE_GLOBAL_ID,   /* any other GlobalId */
    ROLE_HARDWARE_ID, /* the three fields of a GlobalId, where a table has them apart */
    ROLE_VM_ID,
    ROLE_PID,
} SchemaRoleKind;

typedef struct {
    SchemaRoleKind kind;
    const char *target;
} SchemaRole;

/* The two roles that name a table, as a declaration writes them. */
#define ROLE_ENUM_IN(table) ROLE_ENUM, #table
#define ROLE_ROW_IN(table) ROLE_REFERENCE, #table

typedef struct {
    const char *name;
    SchemaType type;
    SchemaRole role;
    const char *meaning;
} SchemaColumn;

typedef struct {
    const char *name;
    const char *meaning;
    const SchemaColumn *columns;
    size_t column_count;
} SchemaTable;

extern const SchemaTable schema_tables[TABLE_COUNT];

/* NULL if the schema does not declare it. */
const SchemaTable *schema_find_table(const char *name);
const SchemaColumn *schema_find_column(const char *table, const char *column);

const char *schema_type_sql(SchemaType type);
char *schema_create_table_sql(TableId table);

/* Who a stack in WEFT_STACKS belongs to. */
typedef enum {
    STACK_SOURCE_SAMPLE,
    STACK_SOURCE_OS_CALL,
    STACK_SOURCE_CUDA_CALL,
    STACK_SOURCE_OTHER,
    STACK_SOURCE_COUNT,
} StackSource;

/* The values of WEFT_FRAMES.kind. */
typedef enum {
    FRAME_ROLE_NATIVE,
    FRAME_ROLE_PYTHON,
    FRAME_ROLE_INTERPRETER,
} FrameRole;

/* The callchain table of `source`, as a view over the WEFT_ stack tables. */
const char *schema_create_callchain_view_sql(StackSource source);

/* The outermost frame of a stack that could not be followed to its root. */
#define BROKEN_STACK_NAME "[Broken backtraces]"

/* A GlobalId packs a host (16 bits), a process (24) and a thread (24). */
#define GLOBAL_ID_THIS_HOST ((gint64)1 << 48)
#define GLOBAL_ID_FIELD_MASK 0xffffff
/* Linux numbers no process or thread as high, so these stand in where a number is taken. */
#define GLOBAL_ID_FIRST_SPARE (1 << 22)

static inline gint64 global_tid(guint32 pid, guint32 tid)
{
    return GLOBAL_ID_THIS_HOST | (gint64)(pid & GLOBAL_ID_FIELD_MASK) << 24 |
           (tid & GLOBAL_ID_FIELD_MASK);
}

static inline gint64 global_pid(guint32 pid)
{
    return global_tid(pid, 0);
}

static inline guint32 global_id_tid(gint64 id)
{
    return id & GLOBAL_ID_FIELD_MASK;
}

static inline guint32 global_id_pid(gint64 id)
{
    return (guint64)id >> 24 & GLOBAL_ID_FIELD_MASK;
}

static inline guint32 global_id_host(gint64 id)
{
    return (guint64)id >> 48;
}

/* The globalPid of the process that a globalTid lies in. */
static inline gint64 global_id_process(gint64 id)
{
    return id & ~(gint64)GLOBAL_ID_FIELD_MASK;
}
