#include "model/frame_label.h"

const char *frame_label(Report *report, const Frame *frame)
{
    if (!frame->is_unresolved)
        return frame->function;
    const char *module = frame_module_name(frame);
    if (frame_is_function(report, frame))
        return report_intern_printf(report, "%s in %s", frame->function, module);
    return report_intern_printf(report, *module == '[' ? "%s" : "[%s]",
                                *module ? module : "unknown");
}
