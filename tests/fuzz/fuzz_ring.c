/* The input is what a program left in its ring. */
#include "own_process.h"
#include "record/probes/decoder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Recording *recording = own_recording();
    /* So that small numbers are valid times, and the fuzzer gets past that check. */
    recording->clock.start_ticks = 0;
    recording->clock.latest_ticks = G_MAXUINT64 >> 8;
    /* The first byte opens the window late or not. */
    g_array_index(recording->window.stretches, Stretch, 0).open = size && data[0] & 1 ? 1000 : 0;

    Decoder decoder = {recording, {getpid(), getpid()}};
    decoder_run(&decoder, cursor_over(data, size));
    decoder_deinit(&decoder);
    unwinding_submit(recording->unwinding);
    journal_flush(recording->journal);
    return 0;
}
