/* driver LIBRARY [FUNCTION]: loads a library, and prints what the process knows of it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct unwind_bases { void *text, *data, *function; };
const void *_Unwind_Find_FDE(void *address, struct unwind_bases *bases);

static int describe(struct dl_phdr_info *info, size_t size, void *path) {
    if (strcmp(info->dlpi_name, path) != 0) return 0;
    ElfW(Ehdr) header;
    ElfW(Phdr) stored[64];
    FILE *file = fopen(path, "rb");
    if (fread(&header, sizeof header, 1, file) != 1 || fseek(file, header.e_phoff, SEEK_SET)) return 1;
    size_t length = sizeof *stored * fread(stored, sizeof *stored, header.e_phnum, file);
    printf("headers by dl_iterate_phdr: %d\n", memcmp(stored, info->dlpi_phdr, length) == 0);
    printf("headers by e_phoff: %d\n", memcmp(stored, (char *)info->dlpi_addr + header.e_phoff, length) == 0);
    printf("has thread-locals: %d\n", info->dlpi_tls_modid != 0);
    return 1;
}

int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_NOW);
    if (!library) {
        puts(dlerror());
        return 2;
    }
    dl_iterate_phdr(describe, arguments[1]);
    if (count > 2) {
        struct unwind_bases bases;
        char *function = dlsym(library, arguments[2]);
        printf("can unwind: %d\n", function && _Unwind_Find_FDE(function + 1, &bases));
    }
    void (*check)(float *) = dlsym(library, "check");
    if (check && count > 2 && strcmp(arguments[2], "check") == 0) {
        float result;
        check(&result);
        printf("check: %g\n", result);
    }
    fflush(stdout);
    _exit(0);
}
