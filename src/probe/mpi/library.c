#include "probe/mpi/library.h"

#include <stdlib.h>

#include "probe/lookup.h"

Library mpi;

/*
 * Whether `name` is in the library that is called. A layer that translates ABIs may hide another.
 */
static bool is_beside_the_functions(const char *name)
{
    Dl_info marker, function;
    void *address = next_definition(name);
    return address && dladdr(address, &marker) &&
           dladdr(next_definition("PMPI_Comm_rank"), &function) &&
           marker.dli_fbase == function.dli_fbase;
}

static MpiAbi find_abi(void)
{
    /* Either library may be built with the standard ABI of MPI 5. */
    int major = -1, minor = -1;
    if (next_definition("PMPI_Abi_get_version"))
        ASK(Abi_get_version, &major, &minor);
    if (major > 0 || !next_definition("PMPI_Type_size_x"))
        return ABI_UNKNOWN;
    if (is_beside_the_functions("ompi_mpi_comm_world"))
        return ABI_OPEN_MPI;
    if (is_beside_the_functions("MPIR_Dup_fn"))
        return ABI_MPICH;
    const char *given = getenv(MPI_ABI_VARIABLE) ?: "";
    if (text_equal(given, "openmpi") && next_definition("PMPI_Comm_f2c"))
        return ABI_OPEN_MPI;
    return text_equal(given, "mpich") ? ABI_MPICH : ABI_UNKNOWN;
}

/* Open MPI's handles are addresses of variables, which may have been moved into the program. */
static Word from_fortran(const char *converter, int number)
{
    return ((Word(*)(int))next_definition(converter))(number);
}

void library_identify(void)
{
    MpiAbi abi = find_abi();
    if (abi == ABI_OPEN_MPI)
        mpi = (Library){
            .abi = abi,
            .handle_size = sizeof(Word),
            .status_size = sizeof(OpenMpiStatus),
            .any_source = -1,
            .null_process = -2,
            .this_root = -4,
            .cartesian = 1,
            .graph = 2,
            .in_place = 1,
            .ignored_status = 0,
            .world = from_fortran("PMPI_Comm_f2c", 0),
            .self = from_fortran("PMPI_Comm_f2c", 1),
            .null_communicator = from_fortran("PMPI_Comm_f2c", 2),
            .null_request = from_fortran("PMPI_Request_f2c", 0),
        };
    else if (abi == ABI_MPICH)
        mpi = (Library){
            .abi = abi,
            .handle_size = sizeof(int),
            .status_size = sizeof(MpichStatus),
            .any_source = -2,
            .null_process = -1,
            .this_root = -3,
            .cartesian = 2,
            .graph = 1,
            .in_place = (Word)-1,
            .ignored_status = 1,
            .world = 0x44000000,
            .self = 0x44000001,
            .null_communicator = 0x04000000,
            .null_request = 0x2c000000,
        };
    mpi.is_running = true;
}
