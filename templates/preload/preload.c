/*
 * The helper DLL of a Windows bundle. The main library imports it first.
 *
 * Windows does not look beside a DLL for one that it opens by name, such as mklml.dll or cuBLAS. But a DLL that
 * is in the process already, and was loaded by path, answers to its name. So this loads each of them by path.
 * It changes no setting of the process, and so nothing that the application does later can undo it.
 *
 * `packager bundle` adds the names as a resource. scripts/build_helper.py compiles this file, with no C library.
 */

#define DLL_PROCESS_ATTACH 1
#define LOAD_WITH_ALTERED_SEARCH_PATH 8 /* also look for the DLL's dependencies in its folder */
#define RT_RCDATA ((const WCHAR *)10)
#define LONGEST_PATH 32768

typedef unsigned short WCHAR;
typedef void *HANDLE;

__declspec(dllimport) unsigned GetModuleFileNameW(HANDLE module, WCHAR *path, unsigned size);
__declspec(dllimport) HANDLE FindResourceW(HANDLE module, const WCHAR *name, const WCHAR *type);
__declspec(dllimport) HANDLE LoadResource(HANDLE module, HANDLE resource);
__declspec(dllimport) const void *LockResource(HANDLE data);
__declspec(dllimport) HANDLE LoadLibraryExW(const WCHAR *path, HANDLE reserved, unsigned flags);

static WCHAR path[LONGEST_PATH];

/* The loader skips a DLL from which nothing is imported, so the main library imports this. */
__declspec(dllexport) void packager_preload(void) {}

/* Leaves this DLL's folder in `path`, and returns its length, with the last backslash. */
static unsigned find_own_folder(HANDLE self) {
    unsigned length = GetModuleFileNameW(self, path, LONGEST_PATH);
    while (length > 0 && path[length - 1] != L'\\') {
        length--;
    }
    return length;
}

/* Loads one file of the folder, and returns what follows its name in the list. */
static const WCHAR *load_next(unsigned folder_length, const WCHAR *name) {
    unsigned length = folder_length;
    for (; *name != 0; name++) {
        if (length < LONGEST_PATH - 1) {
            path[length++] = *name;
        }
    }
    path[length] = 0;
    /* A failure is not fatal here: a CUDA DLL may need a driver, and the CPU works without it. */
    LoadLibraryExW(path, 0, LOAD_WITH_ALTERED_SEARCH_PATH);
    return name + 1;
}

int DllMain(HANDLE self, unsigned reason, void *reserved) {
    if (reason != DLL_PROCESS_ATTACH) {
        return 1;
    }
    HANDLE list = FindResourceW(self, L"PACKAGER_PRELOAD", RT_RCDATA);
    unsigned folder_length = find_own_folder(self);
    if (list == 0 || folder_length == 0) {
        return 0;
    }
    const WCHAR *name = LockResource(LoadResource(self, list));
    while (*name != 0) {
        name = load_next(folder_length, name);
    }
    return 1;
}
