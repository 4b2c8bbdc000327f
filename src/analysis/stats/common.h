/* What several reports share. */
#pragma once

#include "analysis/stats/summary.h"
#include "base/containers/arrays.h"
#include "model/events/gpu_work.h"
#include "model/events/nvtx_ranges.h"
#include "model/names.h"

#include "model/stacks/stacks.h"

static inline Value cell_pid(Report *report, gint64 global_id)
{
    return value_int(report_pid(report, global_id));
}

static inline Value cell_tid(Report *report, gint64 global_tid)
{
    return value_int(report_tid(report, global_tid));
}

static inline Value cell_rate(gint64 bytes, gint64 nanoseconds)
{
    return nanoseconds > 0 ? value_real((double)bytes * 1e9 / (double)nanoseconds) : (Value){0};
}

static inline Value cell_of_integer(const ScanValue *value)
{
    return value_int_if(!scan_is_null(value), value->integer);
}

static inline Value cell_memory_kind(Report *report, gint64 kind)
{
    return value_text(kind == GPU_UNKNOWN ? NULL
                                          : report_enum_label(report, "ENUM_CUDA_MEM_KIND", kind));
}

/* A table whose rows go to the query's drain as they are made. */
Table *trace_new(const StatsQuery *query, const TableColumn *columns, size_t expected_rows);

/* clang-format off */
#define THREAD_COLUMNS {"Pid", COLUMN_ID}, {"Tid", COLUMN_ID}, {"T-Pri", COLUMN_ID}, {"Thread Name"}
#define NESTING_COLUMNS \
    {"Lvl", COLUMN_COUNT}, {"NumChild", COLUMN_COUNT}, {"RangeId", COLUMN_ID}, \
    {"ParentId", COLUMN_ID}, {"RangeStack"}
/* clang-format on */
void table_add_thread(Table *table, Report *report, gint64 global_tid);
void table_add_nesting(Table *table, const NvtxRange *range, gint64 child_count);

enum {
    /* A program that forgets to pop nests without end, and its trace would be quadratic. */
    MAX_LEVELS_SHOWN = 128,
};

/* Fills the two cells "Caller" and "Module". FALSE if the callchain is missing. */
gboolean set_caller_cells(Report *report, StacksKind kind, gint64 callchain, Value *cells);

#define RUNTIME_TABLE "CUPTI_ACTIVITY_KIND_RUNTIME"
#define KERNEL_TABLE "CUPTI_ACTIVITY_KIND_KERNEL"
/* The analysis of waits needs one of these. */
#define TIMED_THREADS \
    "OSRT_API|SCHED_EVENTS|WEFT_THREADS|" RUNTIME_TABLE "|MPI_RANKS|OPENMP_EVENT_KIND_THREAD"

#define KERNEL_VARIANTS (VARIANT_BASE | VARIANT_MANGLED | VARIANT_NVTX_NAME)
/* The name that the query's variants ask for. It is interned. The first ignores :nvtx-name. */
static inline const char *kernel_task_name(const StatsQuery *query, const GpuTask *task)
{
    return query->variants & VARIANT_BASE ? task->kernel.short_name
           : query->variants & VARIANT_MANGLED && task->kernel.mangled_name
               ? task->kernel.mangled_name
               : task->name;
}
const char *kernel_name(const StatsQuery *query, const GpuOperation *kernel);
/* A grid's or block's size. It is interned. */
const char *launch_shape(Report *report, const guint32 *size);
