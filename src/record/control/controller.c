#include "record/control/controller.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/message.h"
#include "record/control/socket.h"

#define WAIT_FOR_REQUEST (10 * SECOND)
#define SOCKET_CHECK_INTERVAL SECOND

typedef struct {
    int fd;
    gint64 arrival;
    gboolean has_asked;
    gboolean prints_stats;
    Request request;
} Client;

struct Controller {
    Recording *recording;
    Reporter *reporter;
    const Target *target;
    Listener *listener;
    GQueue clients;
    gint64 next_socket_check;
    gboolean prints_stats; /* as `start` asked */
    gboolean has_recorded;
};

static char *default_name(const Target *target)
{
    g_autofree char *program = g_path_get_basename(target->command[0]);
    g_strcanon(program, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._", '_');
    return g_strdup_printf("%.40s-%d", program, target->pid);
}

Controller *controller_new(Loop *loop, Reporter *reporter, const Target *target, GError **error)
{
    g_autofree char *name = g_strdup(loop->recording.options->session.name) ?: default_name(target);
    Controller controller = {&loop->recording, reporter, target, listener_new(name, error),
                             .has_recorded = reporter_path(reporter) != NULL};
    return controller.listener ? g_memdup2(&controller, sizeof controller) : NULL;
}

static void hang_up(void *data)
{
    Client *client = data;
    close(client->fd);
    g_free(client);
}

void controller_free(Controller *controller)
{
    if (!controller)
        return;
    listener_free(controller->listener);
    g_queue_clear_full(&controller->clients, hang_up);
    g_free(controller);
}

void controller_announce(const Controller *controller)
{
    const char *name = controller->listener->name;
    gint64 keep = controller->recording->options->session.keep_last_ns;
    if (!reporter_path(controller->reporter))
        message("nothing is recorded until 'weft start --session %s'", name);
    else if (keep)
        message("keeping the last %g s; 'weft snapshot --session %s' writes them",
                (double)keep / SECOND, name);
}

int controller_fd(const Controller *controller)
{
    return controller->listener->fd;
}

gboolean controller_has_clients(const Controller *controller)
{
    return controller->clients.length > 0;
}

static void send_reply(Client *client, Reply *reply)
{
    reply->version = CONTROL_VERSION;
    send(client->fd, reply, sizeof *reply, MSG_NOSIGNAL);
    hang_up(client);
}

static void set_path(Reply *reply, const char *path)
{
    g_autofree char *absolute = path ? g_canonicalize_filename(path, NULL) : NULL;
    g_strlcpy(reply->report_path, absolute ?: "", sizeof reply->report_path);
}

/* Any thread may call this. */
static void answer(void *data, const Outcome *outcome)
{
    Client *client = data;
    Reply reply = {.has_failed = outcome->error != NULL, .prints_stats = client->prints_stats};
    set_path(&reply, outcome->report_path);
    if (outcome->error)
        g_strlcpy(reply.text, outcome->error->message, sizeof reply.text);
    for (guint i = 0; !outcome->error && outcome->notes && i < outcome->notes->len; i++) {
        g_strlcat(reply.text, outcome->notes->pdata[i], sizeof reply.text);
        g_strlcat(reply.text, "\n", sizeof reply.text);
    }
    send_reply(client, &reply);
}

static void tell_state(const Controller *controller, Client *client, gint64 now)
{
    const RecordOptions *options = controller->recording->options;
    const char *path = reporter_path(controller->reporter);
    Reply reply = {.is_recording = path && window_at(&controller->recording->window, G_MAXINT64),
                   .pid = controller->target->pid,
                   .age_ns = now,
                   .keep_last_ns = options->session.keep_last_ns};
    set_path(&reply, path);
    g_autofree char *command = command_line_to_store(
        COMMAND_LINES_MASKED, (const char *const *)controller->target->command);
    g_strlcpy(reply.text, command, sizeof reply.text);
    send_reply(client, &reply);
}

static gboolean check_order(const Controller *controller, RequestKind kind, GError **error)
{
    const char *name = controller->listener->name, *path = reporter_path(controller->reporter);
    if (kind == REQUEST_START)
        return !path || fail_with(error,
                                  "session '%s' is recording %s already; 'weft stop' writes that "
                                  "report, and 'weft cancel' discards it",
                                  name, path);
    if (!path)
        return fail_with(error,
                         "session '%s' is not recording%s, so there is nothing to %s; 'weft start "
                         "--session %s' begins",
                         name, controller->has_recorded ? " now" : " yet",
                         kind == REQUEST_STOP     ? "stop"
                         : kind == REQUEST_CANCEL ? "cancel"
                                                  : "take a snapshot of",
                         name);
    return kind == REQUEST_CANCEL || window_first_stretch(&controller->recording->window) ||
           fail_with(error,
                     "session '%s' has recorded nothing yet: it is waiting for its --delay or its "
                     "capture range",
                     name);
}

static void obey(Controller *controller, Client *client)
{
    const Request *request = &client->request;
    Reporter *reporter = controller->reporter;
    g_auto(Outcome) outcome = {0};
    Audience audience = {answer, client};
    Destination to = {request->report_path, request->overwrite, request->umask};
    if (!check_order(controller, request->kind, &outcome.error)) {
        answer(client, &outcome);
    } else if (request->kind == REQUEST_START) {
        controller->prints_stats = request->prints_stats;
        controller->has_recorded |= reporter_start(reporter, to, &outcome.error);
        answer(client, &outcome);
    } else if (request->kind == REQUEST_STOP) {
        client->prints_stats = controller->prints_stats;
        reporter_stop(reporter, audience);
    } else if (request->kind == REQUEST_CANCEL) {
        reporter_cancel(reporter, audience);
    } else {
        reporter_snapshot(reporter, to, audience);
    }
}

/* FALSE if it has been dealt with. */
static gboolean listen_to(const Controller *controller, Client *client, gint64 now)
{
    Request *request = &client->request;
    ssize_t size = recv(client->fd, request, sizeof *request, 0);
    if (size < 0 && errno == EAGAIN && now - client->arrival < WAIT_FOR_REQUEST)
        return TRUE;
    /* A client of another version learns that from the reply. */
    if (size != sizeof *request || request->version != CONTROL_VERSION ||
        request->kind == REQUEST_STATE || request->kind > REQUEST_SHUTDOWN) {
        tell_state(controller, client, now);
        return FALSE;
    }
    request->report_path[sizeof request->report_path - 1] = '\0';
    return client->has_asked = TRUE;
}

static void take_calls(Controller *controller, gint64 now)
{
    for (int fd; (fd = listener_accept(controller->listener)) >= 0;)
        g_queue_push_tail(&controller->clients, g_memdup2(&(Client){fd, now}, sizeof(Client)));
    for (guint count = controller->clients.length; count--;) {
        Client *client = g_queue_pop_head(&controller->clients);
        if (client->has_asked || listen_to(controller, client, now))
            g_queue_push_tail(&controller->clients, client);
    }
}

static void shut_down(Controller *controller, int kill_signal, gint64 now)
{
    Recording *recording = controller->recording;
    window_finish(&recording->window, now);
    recording->window.wants_kill = TRUE;
    recording->kill_signal = CLAMP(kill_signal, 0, NSIG - 1);
}

void controller_serve(Controller *controller, gint64 now)
{
    if (now >= controller->next_socket_check) {
        listener_restore(controller->listener);
        controller->next_socket_check = now + SOCKET_CHECK_INTERVAL;
    }
    take_calls(controller, now);
    for (GList *item = controller->clients.head, *next;
         item && !reporter_is_busy(controller->reporter) && !controller->recording->window.finished;
         item = next) {
        Client *client = item->data;
        next = item->next;
        if (client->has_asked && client->request.kind == REQUEST_SHUTDOWN) {
            shut_down(controller, client->request.kill_signal,
                      clock_now(&controller->recording->clock));
        } else if (client->has_asked) {
            g_queue_delete_link(&controller->clients, item);
            obey(controller, client);
        }
    }
}

void controller_finish(Controller *controller, const Outcome *outcome)
{
    take_calls(controller, clock_now(&controller->recording->clock));
    g_auto(Outcome) too_late = {0};
    (void)fail_with(&too_late.error, "session '%s' has just ended%s%s", controller->listener->name,
                    outcome->report_path ? ", and wrote " : "", outcome->report_path ?: "");
    g_clear_pointer(&controller->listener, listener_free);
    for (Client *client; (client = g_queue_pop_head(&controller->clients));) {
        RequestKind kind = client->has_asked ? client->request.kind : REQUEST_STATE;
        client->prints_stats = controller->prints_stats;
        gboolean is_served =
            kind == REQUEST_SHUTDOWN || (kind == REQUEST_STOP && outcome->report_path);
        answer(client, is_served ? outcome : &too_late);
    }
}
