/* Running programs in tests. */
#include "child.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/testing.h"
#include "support/wait.h"

void child_start(struct child *child, const char *const *argv)
{
    child->log = memfd_create("log", MFD_CLOEXEC);
    assert_return_code(child->log, 0);
    assert_return_code(fcntl(child->log, F_SETFL, O_APPEND), 0);
    child->pid = fork();
    assert_return_code(child->pid, 0);
    if (child->pid > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(child->log, STDOUT_FILENO);
    dup2(child->log, STDERR_FILENO);
    execvp(argv[0], (char *const *)argv);
    perror(argv[0]);
    _Exit(127);
}

static const char *output_of(struct child *child)
{
    if (child->log >= 0) {
        ssize_t length = pread(child->log, child->output, sizeof child->output - 1, 0);
        assert_return_code(length, 0);
        child->output[length] = '\0';
    }
    return child->output;
}

bool child_said(struct child *child, const char *text)
{
    return strstr(output_of(child), text) != NULL;
}

long child_count(struct child *child, const char *text)
{
    const char *output = output_of(child);
    for (const char *at = output; *at; at++) {
        char *end;
        long number = strtol(at, &end, 10);
        if (isdigit((unsigned char)*at) && strncmp(end, text, strlen(text)) == 0)
            return number;
    }
    fail_msg("no number before \"%s\"", text);
    return -1;
}

static int reap(struct child *child)
{
    int status = 0;
    WAIT_UNTIL(waitpid(child->pid, &status, WNOHANG) == child->pid);
    fputs(output_of(child), stdout);
    fflush(stdout);
    close(child->log);
    child->log = -1;
    return status;
}

void child_expect_exit(struct child *child, int code)
{
    int status = reap(child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), code);
}

void child_terminate(struct child *child)
{
    assert_return_code(kill(child->pid, SIGTERM), 0);
    child_expect_exit(child, EXIT_SUCCESS);
}

void child_kill(struct child *child)
{
    assert_return_code(kill(child->pid, SIGKILL), 0);
    int status = reap(child);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), SIGKILL);
    assert_false(child_said(child, "Sanitizer")); /* It had no exit code to say so with. */
}
