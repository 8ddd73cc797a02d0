/* Records the libraries that a JVM loads, and makes chosen ones fail. glibc loads it into every process that has it in
 * LD_AUDIT; see rtld-audit(7) and sandbox/own_command.py. It needs no C library. scripts/build_helper.py compiles it.
 *
 * $PACKAGER_WATCH is a folder. A library fails to load if `deny/MARK` exists there. A mark is a file's size and the
 * Adler-32 of its start, since loaders extract under random names. Each record in `log` has four fields that end in NUL:
 *   J  pid  path of libjvm.so  (nothing)
 *   O  pid  path  who has opened it      This is followed by the L of the same library.
 *   L  pid  path  mark
 *   B  pid  path  a function that this library has had bound */

#define VARIABLE "PACKAGER_WATCH="
#define AT_FDCWD (-100)
#define FOR_READING 02000000
#define FOR_APPENDING 02002001
#define SEEK_END 2
#define MARKED_BYTES 65536
#define ADLER_BASE 65521
#define LONGEST_TEXT 1024
#define LA_SER_ORIG 1
#define LA_FLG_BINDTO 1
#define LA_FLG_BINDFROM 2
#define LA_SYMB_NO_PLT_CALLS 3
#define LA_SYMB_DLSYM 8

#ifdef __x86_64__
enum { READ = 0, WRITE = 1, CLOSE = 3, LSEEK = 8, GETPID = 39, OPENAT = 257 };
__asm__(".text; .hidden call; .globl call\n"
        "call: mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx; syscall; ret");
#else
enum { OPENAT = 56, CLOSE = 57, LSEEK = 62, READ = 63, WRITE = 64, GETPID = 172 };
__asm__(".text; .hidden call; .globl call\n"
        "call: mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; svc #0; ret");
#endif

__attribute__((visibility("hidden"))) long call(long number, long first, long second, long third);

struct link_map { unsigned long address; const char *name; };
struct symbol { unsigned name; unsigned char info, other; unsigned short section; unsigned long value; };

static char folder[LONGEST_TEXT + 1];
static int is_a_jvm;
static const char *asking; /* the library whose search is under way */

static char *append(char *end, const char *text) {
    for (int count = 0; *text && count < LONGEST_TEXT; count++) {
        *end++ = *text++;
    }
    *end = 0;
    return end;
}

static char *append_number(char *end, unsigned long number) {
    end = number > 9 ? append_number(end, number / 10) : end;
    *end++ = (char)('0' + number % 10);
    *end = 0;
    return end;
}

static const char *after(const char *text, const char *start) {
    while (*start && *start == *text) {
        start++;
        text++;
    }
    return *start ? 0 : text;
}

static int holds(const char *text, const char *part) {
    while (*text && !after(text, part)) {
        text++;
    }
    return *text;
}

static long open_in_folder(const char *first, const char *second, long flags) {
    char path[3 * LONGEST_TEXT];
    append(append(append(path, folder), first), second);
    return call(OPENAT, AT_FDCWD, (long)path, flags);
}

/* One write, so that the records of several threads and processes do not mix. */
static void record(const char *kind, const char *path, const char *detail) {
    char text[3 * LONGEST_TEXT];
    char *end = append_number(append(text, kind) + 1, (unsigned long)call(GETPID, 0, 0, 0)) + 1;
    end = append(append(end, path) + 1, detail) + 1;
    long file = open_in_folder("/log", "", FOR_APPENDING);
    if (file >= 0) {
        call(WRITE, file, (long)text, end - text);
        call(CLOSE, file, 0, 0);
    }
}

static int mark_of(const char *path, char *mark) {
    unsigned char bytes[1024];
    unsigned long low = 1, high = 0;
    long file = call(OPENAT, AT_FDCWD, (long)path, FOR_READING), count = 0;
    *mark = 0;
    if (file < 0) {
        return 0;
    }
    for (long done = 0; done < MARKED_BYTES && (count = call(READ, file, (long)bytes, sizeof bytes)) > 0; done += count) {
        for (long at = 0; at < count; at++) {
            low = (low + bytes[at]) % ADLER_BASE;
            high = (high + low) % ADLER_BASE;
        }
    }
    append_number(append(append_number(mark, (unsigned long)call(LSEEK, file, 0, SEEK_END)), "-"), high << 16 | low);
    call(CLOSE, file, 0, 0);
    return 1;
}

__attribute__((constructor)) static void begin(int count, char **arguments, char **environment) {
    for (; environment && *environment; environment++) {
        const char *value = after(*environment, VARIABLE);
        if (value) {
            append(folder, value);
        }
    }
}

unsigned la_version(unsigned version) {
    return version;
}

const char *la_objsearch(const char *name, unsigned long *cookie, unsigned stage) {
    char mark[64];
    if (stage == LA_SER_ORIG) {
        asking = ((struct link_map *)*cookie)->name;
    }
    long denial = is_a_jvm && holds(name, "/") && mark_of(name, mark) ? open_in_folder("/deny/", mark, FOR_READING) : -1;
    if (denial < 0) {
        return name;
    }
    call(CLOSE, denial, 0, 0);
    return 0;
}

static int is_opening; /* the libraries that come next are dependencies */

void la_activity(unsigned long *cookie, unsigned is_changing) {
    if (!is_changing) {
        is_opening = 0;
    }
}

unsigned la_objopen(struct link_map *library, long namespace, unsigned long *cookie) {
    char mark[64];
    const char *opener = asking;
    int is_a_dependency = is_opening;
    is_opening = 1;
    if (!is_a_jvm) {
        is_a_jvm = *folder && holds(library->name, "/libjvm.so");
        if (is_a_jvm) {
            record("J", library->name, "");
        }
        return LA_FLG_BINDTO;
    }
    if (!is_a_dependency) {
        record("O", library->name, opener ? opener : "");
    }
    mark_of(library->name, mark);
    record("L", library->name, mark);
    return LA_FLG_BINDTO | LA_FLG_BINDFROM;
}

unsigned long la_symbind64(struct symbol *symbol, unsigned index, unsigned long *from, unsigned long *to,
                           unsigned *flags, const char *name) {
    if (is_a_jvm && !(*flags & LA_SYMB_DLSYM)) {
        record("B", ((struct link_map *)*from)->name, name);
    }
    *flags |= LA_SYMB_NO_PLT_CALLS;
    return symbol->value;
}
