/*
 * The variables library gives a bundle's own code its environment variables, and leaves the process's alone.
 * `packager bundle` points that code's imports of getenv and its like at this library, and fills in the table below.
 * A variable that the process has always wins. scripts/build_helper.py compiles this, with no system headers.
 */
#include <stddef.h>

/*
 * Each entry is a letter for its kind, its text in UTF-8, and a NUL character. An empty entry ends the table.
 * The character ROOT_MARK in a text stands for the bundle's folder.
 */
#define VARIABLE 'V'              /* NAME=VALUE */
#define BUNDLED_CERTIFICATES 'B'  /* the path of a file of trusted authorities, in the bundle */
#define MACHINES_CERTIFICATES 'M' /* a path at which a machine may keep its own */
#define ROOT_MARK '\001'
#define TABLE_SIZE 16384

/* It is volatile, since it is filled in after it has been compiled. */
static volatile const char TABLE[TABLE_SIZE] = "packager's table of variables";

/* Returns the table's size, with the empty entry, and writes it to `to` unless that is null. */
static size_t expand_table(const char *root, size_t root_length, char *to) {
    size_t size = 0;
    for (size_t at = 0; at < TABLE_SIZE && (TABLE[at] || (at > 0 && TABLE[at - 1])); at++) {
        size_t count = TABLE[at] == ROOT_MARK ? root_length : 1;
        for (size_t index = 0; to && index < count; index++) {
            to[size + index] = TABLE[at] == ROOT_MARK ? root[index] : TABLE[at];
        }
        size += count;
    }
    return size + 1;
}

/* This library lies in a folder just below the bundle's. Returns the length of the bundle's part of its path. */
static size_t length_of_root(const char *own_path) {
    size_t last = 0, before_last = 0;
    for (size_t at = 0; own_path[at]; at++) {
        if (own_path[at] == '/' || own_path[at] == '\\') {
            before_last = last;
            last = at;
        }
    }
    return before_last;
}
