#include "system.h"

#include "functions.h"
#include "support.h"

#ifdef _WIN32
extern "C" {
__declspec(dllimport) int GetModuleHandleExW(unsigned flags, const void *address, void **module);
__declspec(dllimport) unsigned GetModuleFileNameW(void *module, wchar_t *path, unsigned size);
__declspec(dllimport) void *GetModuleHandleW(const wchar_t *path);
__declspec(dllimport) void *GetProcAddress(void *module, const char *name);
__declspec(dllimport) int MultiByteToWideChar(unsigned page, unsigned flags, const char *, int, wchar_t *, int);

// The C runtime's start-up code would define these. Exceptions are matched by name, so the table stays unused.
void *type_info_table[1] __asm__("??_7type_info@@6B@");
int _fltused;
}

void *open_main_library(const char *path) {
    constexpr unsigned LONGEST_PATH = 32768, BY_ADDRESS_AND_UNCOUNTED = 6, ANSI_CODE_PAGE = 0;
    Array<wchar_t> wide(LONGEST_PATH + sizeof MAIN_LIBRARY);
    unsigned folder_length = 0;
    if (!path) {
        void *bridge = nullptr;
        GetModuleHandleExW(BY_ADDRESS_AND_UNCOUNTED, type_info_table, &bridge);
        folder_length = GetModuleFileNameW(bridge, wide.begin(), LONGEST_PATH);
        while (folder_length > 0 && wide[folder_length - 1] != '\\') {
            folder_length--;
        }
    }
    int room = int(wide.size() - folder_length);
    MultiByteToWideChar(ANSI_CODE_PAGE, 0, path ? path : MAIN_LIBRARY, -1, &wide[folder_length], room);
    return GetModuleHandleW(wide.begin());
}

void *find_symbol(void *library, const char *name) {
    return GetProcAddress(library, name);
}

bool links_onednn(void *) {
    return GetModuleHandleW(L"mkldnn.dll");
}

void repair_signal_handler() {}
#else
struct AddressInfo {
    const char *file;
    void *unused[3];
};

// A struct sigaction, with room to spare.
struct SignalAction {
    void *handler;
    char rest[256];
};

extern "C" {
int sigaction(int signal, const SignalAction *action, SignalAction *old_action);
int dladdr(const void *address, AddressInfo *info);
void *dlopen(const char *path, int flags);
void *dlsym(void *library, const char *name);
}

#ifdef __APPLE__
constexpr int LAZY_AND_LOCAL = 0x1 | 0x4;
#else
constexpr int LAZY_AND_LOCAL = 0x1;
#endif

void *open_main_library(const char *path) {
    if (path) {
        return dlopen(path, LAZY_AND_LOCAL);
    }
    AddressInfo bridge{};
    dladdr(reinterpret_cast<void *>(&open_main_library), &bridge);
    size_t folder_length = strlen(bridge.file);
    while (folder_length > 0 && bridge.file[folder_length - 1] != '/') {
        folder_length--;
    }
    return dlopen(joined(Text(bridge.file, folder_length).chars(), MAIN_LIBRARY).chars(), LAZY_AND_LOCAL);
}

void *find_symbol(void *library, const char *name) {
    return dlsym(library, name);
}

bool links_onednn(void *library) {
    return dlsym(library, "dnnl_version");  // this also searches the library's dependencies
}

// While Paddle is loaded, it probes the CPU under a handler of its own for illegal instructions. It then puts the JVM's
// handler back, but without its flags. The JVM sets up that signal just as it does the one for a bad address.
void repair_signal_handler() {
    constexpr int SIGILL = 4, SIGSEGV = 11;
    SignalAction damaged{}, intact{};
    sigaction(SIGILL, nullptr, &damaged);
    sigaction(SIGSEGV, nullptr, &intact);
    if (damaged.handler == intact.handler) {
        sigaction(SIGILL, &intact, nullptr);
    }
}
#endif
