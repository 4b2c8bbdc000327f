#include "base/launch_rank.h"

static const char *const variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};

LaunchRank launch_rank_of(const char *const *environment)
{
    char **all = (char **)environment;
    /* Slurm calls a batch script task 0 too, and only the tasks of srun are in a step. */
    gboolean is_batch_script =
        g_environ_getenv(all, "SLURM_JOB_ID") && !g_environ_getenv(all, "SLURM_STEP_ID");
    for (size_t i = 0; i < G_N_ELEMENTS(variables) - is_batch_script; i++) {
        const char *value = g_environ_getenv(all, variables[i]);
        guint64 rank;
        if (value && g_ascii_string_to_unsigned(value, 10, 0, G_MAXINT32, &rank, NULL))
            return (LaunchRank){variables[i], (gint64)rank};
    }
    return (LaunchRank){0};
}

int launch_rank_precedence(const char *variable)
{
    for (size_t i = 0; variable && i < G_N_ELEMENTS(variables); i++) {
        if (g_str_equal(variable, variables[i]))
            return (int)(G_N_ELEMENTS(variables) - i);
    }
    return 0;
}
