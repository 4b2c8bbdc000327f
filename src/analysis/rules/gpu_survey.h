/*
 * One pass over the GPU's operations, for the rules about an idle GPU. Each process's use of each
 * GPU is judged by itself. A finding may reach far beyond a window, so this covers the whole file.
 */
#pragma once

#include "model/events/gpu_work.h"

typedef struct {
    gint64 start, end;               /* from its first operation to its last */
    gint64 process, device, context; /* of the first */
} GpuUse;

/* A stretch between operations that the profiler's own work does not explain. */
typedef struct {
    gint64 start, end;
    guint32 use;
} GpuGap;

/* Short operations that follow each other closely, and mostly wait for their launches. */
typedef struct {
    gint64 start, end;
    guint32 use;
    guint32 commonest;   /* the position of an instance of its commonest kernel */
    gint64 thread;       /* that launched that one */
    gint64 starved_time; /* the GPU was idle and the next launch had not yet been made */
    gint64 kernels;
    double kernel_time, launch_time;
} Burst;

/* In nanoseconds, but for the last. */
typedef struct {
    double least_gap;
    double short_operation, pause_in_burst, kernels_in_burst;
} SurveyLimits;

#define USUAL_GAP_MS 500
#define USUAL_SHORT_OPERATION_US 50
#define USUAL_PAUSE_IN_BURST_US 1000
#define USUAL_KERNELS_IN_BURST 20
extern const SurveyLimits usual_survey_limits;

/* Uses are in order of start, and the others by their use and then by start. */
typedef struct {
    Array *uses, *gaps, *bursts;
} GpuSurvey;

GpuSurvey gpu_survey(Report *report, SurveyLimits limits);
void gpu_survey_clear(GpuSurvey *survey);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GpuSurvey, gpu_survey_clear)

/* Calls `visit` with the part of each gap, however short, that lies in the window's time. */
void gpu_visit_gaps(Report *report, const Array *uses, TimeWindow window,
                    void (*visit)(GpuGap gap, void *data), void *data);
