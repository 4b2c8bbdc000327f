#include "server/server.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "server/access.h"
#include "server/api.h"
#include "server/assets.h"

enum {
    MAX_CONNECTIONS = 64,
    MAX_REQUEST_BYTES = 32 * 1024,
    IDLE_SECONDS = 30,
};

#define API_PREFIX "/api/"

struct Server {
    char *token;
    char *url;
    Api *api;
    struct MHD_Daemon *daemon;
};

static const char *const safety_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
};

static enum MHD_Result note_parameter(void *parameters, enum MHD_ValueKind kind G_GNUC_UNUSED,
                                      const char *name, const char *value)
{
    g_hash_table_insert(parameters, (char *)name, (char *)value);
    return MHD_YES;
}

static gboolean has_body(struct MHD_Connection *connection)
{
    const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
    return (length && strcmp(length, "0") != 0) ||
           MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Transfer-Encoding");
}

/* A reply with no status lets the request through. */
static Reply check_access(const Server *server, struct MHD_Connection *connection,
                          const char *method)
{
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    const char *token = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token");
    if (!access_host_is_loopback(host))
        return reply_text(
            MHD_HTTP_FORBIDDEN,
            "The viewer answers only to localhost. From another machine, use ssh -L.");
    if (!access_token_matches(server->token, token))
        return reply_text(MHD_HTTP_FORBIDDEN,
                          "The token in this address is missing or from another run. Each weft "
                          "view prints a new address, as its first line: open that one. To keep "
                          "your place, add the part of this one from # on.");
    if (strcmp(method, "GET") != 0 || has_body(connection))
        return reply_text(MHD_HTTP_METHOD_NOT_ALLOWED, "The viewer takes only GET, with no body.");
    return (Reply){0};
}

static Reply answer(const Server *server, struct MHD_Connection *connection, const char *path)
{
    if (g_str_has_prefix(path, API_PREFIX)) {
        g_autoptr(GHashTable) parameters = g_hash_table_new(g_str_hash, g_str_equal);
        MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, note_parameter, parameters);
        return api_answer(server->api, path + strlen(API_PREFIX), parameters);
    }
    const Asset *asset = asset_find(path);
    if (!asset)
        return reply_text(MHD_HTTP_NOT_FOUND, "There is no such page.");
    /* Not a cookie, which a browser would also send to other users' ports on this machine. */
    GString *body = g_string_new(asset->text);
    g_string_replace(body, "@TOKEN@", server->token, 0);
    return (Reply){MHD_HTTP_OK, asset->content_type, body};
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, Reply reply)
{
    size_t size = reply.body->len;
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback(
        size, g_string_free(reply.body, FALSE), g_free);
    MHD_add_response_header(response, "Content-Type", reply.content_type);
    for (size_t i = 0; i < G_N_ELEMENTS(safety_headers); i++)
        MHD_add_response_header(response, safety_headers[i][0], safety_headers[i][1]);
    if (reply.status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, "Allow", "GET");
    enum MHD_Result result = MHD_queue_response(connection, reply.status, response);
    MHD_destroy_response(response);
    return result;
}

/*
 * Called when the headers have arrived, and again when the request is whole. An answer to the
 * first call closes the connection, which suits a refusal but nothing else.
 */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version G_GNUC_UNUSED,
                                  const char *upload G_GNUC_UNUSED,
                                  size_t *upload_size G_GNUC_UNUSED, void **admitted)
{
    if (*admitted)
        return send_reply(connection, answer(server, connection, path));
    Reply refusal = check_access(server, connection, method);
    if (refusal.status)
        return send_reply(connection, refusal);
    *admitted = server;
    return MHD_YES;
}

/* Returns the socket, or -1. The library could open it, but would not say why it failed. */
static int listen_on_loopback(guint16 *port, GError **error)
{
    struct sockaddr_in address = {AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, (struct sockaddr *)&address, size) || listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&address, &size)) {
        set_errno_error(error, "cannot listen on port %u", *port);
        if (listener >= 0)
            close(listener);
        return -1;
    }
    *port = ntohs(address.sin_port);
    return listener;
}

Server *server_start(Report *report, Answers answers, guint16 port, GError **error)
{
    g_autoptr(Server) server = g_new0(Server, 1);
    server->token = access_token_new(error);
    int listener = server->token ? listen_on_loopback(&port, error) : -1;
    if (listener < 0)
        return NULL;
    server->url = g_strdup_printf("http://127.0.0.1:%u/?token=%s", port, server->token);
    server->api = api_new(report, answers);

    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_BYTES},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS},
        {MHD_OPTION_END},
    };
    /* A thread for each connection, so that a slow summary never holds up a zoom. */
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!server->daemon) {
        set_errno_error(error, "cannot start the web server");
        return NULL;
    }
    return g_steal_pointer(&server);
}

void server_stop(Server *server)
{
    if (!server)
        return;
    g_clear_pointer(&server->daemon, MHD_stop_daemon);
    api_free(server->api);
    g_free(server->url);
    g_free(server->token);
    g_free(server);
}

gboolean server_is_busy(const Server *server)
{
    return api_is_busy(server->api);
}

const char *server_url(const Server *server)
{
    return server->url;
}
