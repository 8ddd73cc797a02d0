/* The variables library for Windows. See table.h. */
#include "table.h"

#define IMPORTED __declspec(dllimport)
#define EXPORTED __declspec(dllexport)
typedef unsigned short WCHAR;

IMPORTED void *GetProcessHeap(void);
IMPORTED void *HeapAlloc(void *heap, unsigned flags, size_t size);
IMPORTED int HeapFree(void *heap, unsigned flags, void *block);
IMPORTED unsigned GetModuleFileNameW(void *module, WCHAR *path, unsigned size);
IMPORTED void *GetModuleHandleA(const char *name);
IMPORTED void *GetProcAddress(void *module, const char *name);
IMPORTED int MultiByteToWideChar(unsigned page, unsigned flags, const char *, int, WCHAR *, int);
IMPORTED int WideCharToMultiByte(unsigned page, unsigned flags, const WCHAR *, int, char *, int, const char *, int *);
IMPORTED unsigned GetEnvironmentVariableA(const char *name, char *value, unsigned size);
IMPORTED unsigned GetEnvironmentVariableW(const WCHAR *name, WCHAR *value, unsigned size);
IMPORTED WCHAR *GetEnvironmentStringsW(void);
IMPORTED int FreeEnvironmentStringsW(WCHAR *block);
IMPORTED void SetLastError(unsigned error);

#define DLL_PROCESS_ATTACH 1
#define HEAP_ZERO_MEMORY 8
#define ANSI_CODE_PAGE 0
#define UTF_8 65001
#define LONGEST_PATH 32768
#define ERANGE 34

/* The table, in the code page and in UTF-16. */
static char *narrow_entries;
static WCHAR *wide_entries;
static int wide_size;

static void *allocate(size_t size) {
    return HeapAlloc(GetProcessHeap(), HEAP_ZERO_MEMORY, size);
}

static char *narrowed(unsigned page, const WCHAR *text, int length) {
    int size = WideCharToMultiByte(page, 0, text, length, 0, 0, 0, 0);
    char *result = allocate(size);
    return result && WideCharToMultiByte(page, 0, text, length, result, size, 0, 0) ? result : 0;
}

int DllMain(void *self, unsigned reason, void *reserved) {
    static WCHAR wide_path[LONGEST_PATH];
    if (reason != DLL_PROCESS_ATTACH) {
        return 1;
    }
    GetModuleFileNameW(self, wide_path, LONGEST_PATH);
    char *path = narrowed(UTF_8, wide_path, -1);
    size_t size = path ? expand_table(path, length_of_root(path), 0) : 0;
    char *expanded = allocate(size);
    wide_entries = allocate(size * sizeof(WCHAR));
    if (!path || !expanded || !wide_entries) {
        return 0;
    }
    expand_table(path, length_of_root(path), expanded);
    wide_size = MultiByteToWideChar(UTF_8, 0, expanded, (int)size, wide_entries, (int)size);
    narrow_entries = narrowed(ANSI_CODE_PAGE, wide_entries, wide_size);
    HeapFree(GetProcessHeap(), 0, path);
    HeapFree(GetProcessHeap(), 0, expanded);
    return narrow_entries != 0;
}

/* Each C library keeps a copy of the process's variables, so a caller gets the answer of its own. */
static void *in_c_library(const char *dll, const char *function) {
    return GetProcAddress(GetModuleHandleA(dll), function);
}

static int upper(int letter) {
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
}

#define Character char
#define ENTRIES narrow_entries
#define NAMED(narrow, wide) narrow
#include "windows_functions.h"

#define Character WCHAR
#define ENTRIES wide_entries
#define NAMED(narrow, wide) wide
#include "windows_functions.h"

/* A DLL that has its C library linked in reads all the variables at once. Those that come first win. */
EXPORTED WCHAR *packager_GetEnvironmentStringsW(void) {
    WCHAR *of_process = GetEnvironmentStringsW(), *end = of_process;
    if (!of_process) {
        return 0;
    }
    while (*end) {
        end += wide_length(end) + 1;
    }
    WCHAR *all = allocate((end - of_process + wide_size + 1) * sizeof(WCHAR)), *to = all;
    for (WCHAR *from = of_process; all && from < end; from++) {
        *to++ = *from;
    }
    for (WCHAR *entry = wide_entries; all && *entry; entry += wide_length(entry) + 1) {
        if (*entry == VARIABLE) {
            to = wide_copy(to, entry + 1);
        }
    }
    FreeEnvironmentStringsW(of_process);
    return all;
}

EXPORTED int packager_FreeEnvironmentStringsW(WCHAR *block) {
    return HeapFree(GetProcessHeap(), 0, block);
}
