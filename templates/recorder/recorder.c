/* Stands in for `java` while an image's entry point runs, and records how it was started. See sandbox/watch.py.
 *
 * Each field of a record is a letter, a text and a NUL: j is this program's path, f the working folder, a an argument
 * and e a variable. It needs no C library, so it runs in any image. scripts/build_helper.py compiles it. */

#define RECORDS "/.packager/starts"
#define ROOT_WITH_THE_REAL_JAVA "/.packager/root"
#define PATH_MAX 4096
#define AT_FDCWD (-100)
#define FOR_APPENDING 02001
#define STDOUT 1
#define F_GETPIPE_SZ 1032

#ifdef __x86_64__
enum { WRITE = 1, EXECVE = 59, EXIT = 60, FCNTL = 72, GETCWD = 79, OPENAT = 257, READLINKAT = 267 };
__asm__(".text; .globl _start; _start: mov %rsp, %rdi; and $-16, %rsp; call start\n"
        ".globl call; call: mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx; mov %r8, %r10; syscall; ret");
#else
enum { GETCWD = 17, FCNTL = 25, OPENAT = 56, WRITE = 64, READLINKAT = 78, EXIT = 93, EXECVE = 221 };
__asm__(".text; .globl _start; _start: mov x0, sp; and sp, x0, #-16; b start\n"
        ".globl call; call: mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4; svc #0; ret");
#endif

long call(long number, long first, long second, long third, long fourth);

static char real_java[sizeof ROOT_WITH_THE_REAL_JAVA + PATH_MAX] = ROOT_WITH_THE_REAL_JAVA;
static char folder[PATH_MAX];

static void record(long file, const char *letter, const char *text) {
    long length = 0;
    while (text[length++]) {}
    call(WRITE, file, (long)letter, 1, 0);
    call(WRITE, file, (long)text, length, 0);
}

static int is_equal(const char *left, const char *right) {
    while (*left && *left == *right) {
        left++;
        right++;
    }
    return *left == *right;
}

/* A script that reads Java's output, or asks for its version, needs the real answer. */
static int needs_an_answer(char **arguments) {
    for (; *arguments; arguments++) {
        if (is_equal(*arguments, "-version") || is_equal(*arguments, "--version") || is_equal(*arguments, "--list-modules")) {
            return 1;
        }
    }
    return call(FCNTL, STDOUT, F_GETPIPE_SZ, 0, 0) > 0;
}

/* The stack holds the count of arguments, the arguments, and then the environment. */
__attribute__((used)) static void start(long *stack) {
    char **arguments = (char **)(stack + 1), **environment = arguments + stack[0] + 1;
    char *own_path = real_java + sizeof ROOT_WITH_THE_REAL_JAVA - 1;
    long file = call(OPENAT, AT_FDCWD, (long)RECORDS, FOR_APPENDING, 0);
    call(READLINKAT, AT_FDCWD, (long)"/proc/self/exe", (long)own_path, PATH_MAX);
    call(GETCWD, (long)folder, PATH_MAX, 0, 0);
    record(file, "j", own_path);
    record(file, "f", folder);
    for (char **each = arguments + 1; *each; each++) {
        record(file, "a", *each);
    }
    for (char **each = environment; *each; each++) {
        record(file, "e", *each);
    }
    if (needs_an_answer(arguments)) {
        call(EXECVE, (long)real_java, (long)arguments, (long)environment, 0);
    }
    call(EXIT, 0, 0, 0, 0);
}
