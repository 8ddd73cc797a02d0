/* The variables library for Linux and macOS. See table.h. */
#include "table.h"

#ifdef __APPLE__
#define EXPORTED(name) __attribute__((visibility("default"))) name
#else
/* On Linux all libraries share one name space, so `bundle` puts its own tag in place of the zeros. */
#define EXPORTED(name) __attribute__((visibility("default"))) packager_00000000_##name
#endif

struct address_info {
    const char *file;
    void *unused[3];
};
int dladdr(const void *address, struct address_info *info);
void *calloc(size_t count, size_t size);
char *realpath(const char *path, char *resolved);
size_t strlen(const char *text);
int strcmp(const char *first, const char *second);
int strncmp(const char *first, const char *second, size_t most);

#define LONGEST_PATH 4096

static char *entries = "";

__attribute__((constructor)) static void start(void) {
    static char own_path[LONGEST_PATH];
    struct address_info self;
    if (!dladdr((void *)start, &self) || !realpath(self.file, own_path)) {
        return;
    }
    char *expanded = calloc(expand_table(own_path, length_of_root(own_path), 0), 1);
    if (expanded) {
        expand_table(own_path, length_of_root(own_path), expanded);
        entries = expanded;
    }
}

#define FOR_EACH(entry) for (char *entry = entries; *entry; entry += strlen(entry) + 1)

static char *value_if_named(char *assignment, const char *name) {
    size_t length = strlen(name);
    return strncmp(assignment, name, length) == 0 && assignment[length] == '=' ? assignment + length + 1 : 0;
}

static char *of_bundle(const char *name) {
    FOR_EACH(entry) {
        char *value = *entry == VARIABLE ? value_if_named(entry + 1, name) : 0;
        if (value) {
            return value;
        }
    }
    return 0;
}

#ifdef __APPLE__
/* This library takes the place of libSystem, and passes on all of its other functions. */
char ***_NSGetEnviron(void);

char *EXPORTED(getenv)(const char *name) {
    for (char **variable = *_NSGetEnviron(); variable && *variable; variable++) {
        char *value = value_if_named(*variable, name);
        if (value) {
            return value;
        }
    }
    return of_bundle(name);
}
#else
char *getenv(const char *name);
char *secure_getenv(const char *name);
int access(const char *path, int mode);
void *fopen(const char *path, const char *mode);
int *__errno_location(void);
#define R_OK 4

char *EXPORTED(getenv)(const char *name) {
    char *value = getenv(name);
    return value ? value : of_bundle(name);
}

char *EXPORTED(secure_getenv)(const char *name) {
    char *value = secure_getenv(name);
    return value ? value : of_bundle(name);
}

static const char *file_name(const char *path) {
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/') {
        name--;
    }
    return name;
}

static int are_the_bundles_certificates(const char *path) {
    int are_they = 0;
    FOR_EACH(entry) {
        if (*entry == BUNDLED_CERTIFICATES && strcmp(file_name(entry + 1), file_name(path)) == 0) {
            char asked[LONGEST_PATH], own[LONGEST_PATH];
            are_they |= realpath(path, asked) && realpath(entry + 1, own) && strcmp(asked, own) == 0;
        }
    }
    return are_they;
}

/* Code that opens the bundle's trusted authorities gets the machine's, if the machine has any. */
void *EXPORTED(fopen)(const char *path, const char *mode) {
    int earlier_error = *__errno_location();
    if (path && mode && *mode == 'r' && are_the_bundles_certificates(path)) {
        FOR_EACH(entry) {
            if (*entry == MACHINES_CERTIFICATES && access(entry + 1, R_OK) == 0) {
                path = entry + 1;
                break;
            }
        }
    }
    *__errno_location() = earlier_error;
    return fopen(path, mode);
}
#endif
