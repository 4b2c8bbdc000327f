/*
 * titled title PADDING     forks a child that overwrites its arguments, as servers do
 * titled wait ... JOURNAL  runs until that file holds its arguments
 */
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int holds_my_words(const char *path)
{
    static char bytes[1 << 22];
    int fd = open(path, O_RDONLY);
    ssize_t size = read(fd, bytes, sizeof bytes);
    close(fd);
    return size > 0 && memmem(bytes, size, "titled wait", strlen("titled wait"));
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "wait") == 0) {
        while (!holds_my_words(argv[argc - 1]))
            usleep(1000);
    } else if (fork() == 0) {
        memset(argv[0], 0, strchr(argv[argc - 1], '\0') - argv[0]);
        strcpy(argv[0], "server: writer");
    } else {
        wait(NULL);
    }
    return 0;
}
