/* A slow web application on loopback. It writes the lines that point nginx at its port. */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void render_page(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 100; clock() < end;) {
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    FILE *settings = fopen("upstream.conf", "w");
    if (!settings || bind(listener, (struct sockaddr *)&address, size) || listen(listener, 16) ||
        getsockname(listener, (struct sockaddr *)&address, &size))
        return 1;
    fprintf(settings, "location /upstream { proxy_pass http://127.0.0.1:%d; }\n",
            ntohs(address.sin_port));
    fclose(settings);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        static const char reply[] = "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok";
        char request[4096];
        if (recv(client, request, sizeof request, 0) <= 0)
            continue;
        render_page();
        send(client, reply, sizeof reply - 1, MSG_NOSIGNAL);
    }
    return 1;
}
