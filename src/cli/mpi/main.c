/* weft-mpi: rank 0 runs `weft stats`, and the other ranks read their share of its files. */
#include <mpi.h>
#include <stdio.h>

#include "base/message.h"
#include "cli/commands/commands.h"
#include "cli/commands/stats.h"
#include "cli/commands/totals.h"
#include "cli/inputs/inputs.h"

enum {
    PIECE_BYTES = 1 << 26, /* MPI counts in ints */
    TAG = 0,
};

static void send_packet(guint to, const GString *packet)
{
    MPI_Send(&(guint64){packet->len}, 1, MPI_UINT64_T, (int)to, TAG, MPI_COMM_WORLD);
    /* Waiting for the receiver keeps packets from piling up in its memory. */
    for (size_t done = 0; done < packet->len; done += PIECE_BYTES)
        MPI_Ssend(packet->str + done, (int)MIN(packet->len - done, PIECE_BYTES), MPI_BYTE, (int)to,
                  TAG, MPI_COMM_WORLD);
}

static void receive_packet(guint from, GString *packet)
{
    guint64 size;
    MPI_Recv(&size, 1, MPI_UINT64_T, (int)from, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    g_string_set_size(packet, size);
    for (size_t done = 0; done < size; done += PIECE_BYTES)
        MPI_Recv(packet->str + done, (int)MIN(size - done, PIECE_BYTES), MPI_BYTE, (int)from, TAG,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void broadcast_packet(GString *packet)
{
    guint64 size = packet->len;
    MPI_Bcast(&size, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    g_string_set_size(packet, size);
    for (size_t done = 0; done < size; done += PIECE_BYTES)
        MPI_Bcast(packet->str + done, (int)MIN(size - done, PIECE_BYTES), MPI_BYTE, 0,
                  MPI_COMM_WORLD);
}

static void sum_numbers(guint64 *numbers, size_t count)
{
    const size_t piece = PIECE_BYTES / sizeof *numbers;
    for (size_t done = 0; done < count; done += piece)
        MPI_Allreduce(MPI_IN_PLACE, numbers + done, (int)MIN(count - done, piece), MPI_UINT64_T,
                      MPI_SUM, MPI_COMM_WORLD);
}

static Workers workers = {.threads = 1,
                          .send = send_packet,
                          .receive = receive_packet,
                          .broadcast = broadcast_packet,
                          .sum = sum_numbers};

static void finish(void)
{
    fflush(stdout);
    totals_dismiss(&workers);
    MPI_Finalize();
}

/* Under another MPI's launcher, each process is a world of one and would print everything. */
static gboolean check_launcher(void)
{
    const char *size = g_getenv("OMPI_COMM_WORLD_SIZE") ?: g_getenv("PMI_SIZE");
    if (workers.count > 1 || !size || g_ascii_strtoll(size, NULL, 10) <= 1)
        return TRUE;
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(library, &(int){0});
    message("weft-mpi was built with %.*s; start it with that MPI's mpirun",
            (int)strcspn(library, ",\n"), library);
    return FALSE;
}

static gboolean run(Invocation *call, GError **error)
{
    return stats_as_leader(call, &workers, error);
}

int main(int argc, char **argv)
{
    int rank, size;
    /* A large file is scanned on several threads, which call no MPI. */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    workers.own_index = rank;
    workers.count = size;
    if (rank != 0) {
        inputs_allow_conversion();
        totals_serve(&workers);
        MPI_Finalize();
        return EXIT_SUCCESS;
    }
    atexit(finish);
    if (!check_launcher())
        return EXIT_FAILURE;
    if (argc < 2 || !g_str_equal(argv[1], "stats")) {
        gboolean asks = argc == 2 && (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h"));
        fputs("Usage: mpirun -n N weft-mpi stats [FLAGS] FILE...\n\n"
              "Prints what 'weft stats' does, and spreads the files of a total over the ranks.\n",
              asks ? stdout : stderr);
        return asks ? EXIT_SUCCESS : EXIT_USAGE;
    }
    Command command = stats_command;
    command.run = run;
    return command_run(&command, argv + 1);
}
