#include "cli/print/own_code.h"

#include "model/stacks/python_frames.h"

gboolean is_own_code(const char *function, const char *module, gboolean is_python)
{
    return is_python ? !python_file_is_library(module)
                     : !frame_is_system(&(Frame){function, module});
}
