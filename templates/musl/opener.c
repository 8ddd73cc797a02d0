/* Opens libraries with musl's dlopen, in one process, as a JVM would. No JVM for musl is pinned.
 *
 * The first argument is "lazy" or "now". Each other is a path, or "-" to begin a section. It answers as
 * PackagerLauncher.java does. scripts/build_helper.py compiles it, with no headers and none of musl's own code. */

#define RTLD_LAZY 1
#define RTLD_NOW 2
#define STDOUT 1

struct dl_phdr_info { void *address; const char *name; };

void *dlopen(const char *path, int mode);
char *dlerror(void);
int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, unsigned long, void *), void *data);
int dprintf(int file, const char *format, ...);
void _exit(int status);
int __libc_start_main(int (*main)(int, char **), int count, char **arguments);

static int objects_said;

static void say(const char *event, const char *text) { dprintf(STDOUT, "\n@packager %s %s\n", event, text); }

static int say_if_new(struct dl_phdr_info *object, unsigned long size, void *position) {
    (void)size;
    if (++*(int *)position > objects_said) {
        objects_said++;
        say("mapped", object->name);
    }
    return 0;
}

static int open_all(int count, char **arguments) {
    int mode = arguments[1][0] == 'l' ? RTLD_LAZY : RTLD_NOW;
    for (int i = 2; i < count; i++) {
        int position = 0;
        if (arguments[i][0] == '-') {
            say("begin", "-");
        } else if (dlopen(arguments[i], mode)) {
            say("loaded", arguments[i]);
            dl_iterate_phdr(say_if_new, &position);
        } else {
            say("failed", dlerror());
            break;
        }
    }
    _exit(0); /* without the libraries' destructors */
    return 0;
}

/* The stack holds the count of arguments, and then the arguments. */
__attribute__((used)) static void start(long *stack) { __libc_start_main(open_all, (int)stack[0], (char **)(stack + 1)); }

#ifdef __x86_64__
__asm__(".text; .globl _start; _start: mov %rsp, %rdi; and $-16, %rsp; call start");
#else
__asm__(".text; .globl _start; _start: mov x0, sp; and sp, x0, #-16; b start");
#endif
