// The few functions of the OS that the bridge uses. It is compiled with no system headers, so that one host builds it
// for every platform. scripts/build_bridge.py lists the library that each comes from.
#pragma once
#include <stddef.h>
#include <stdint.h>

extern "C" {
void *calloc(size_t count, size_t size);
void free(void *block);
void *memcpy(void *to, const void *from, size_t size);
int memcmp(const void *first, const void *second, size_t size);
size_t strlen(const char *text);
void *fopen(const char *path, const char *mode);
size_t fread(void *to, size_t size, size_t count, void *file);
int fclose(void *file);
}

namespace std {
// Every C++ library declares these two methods, in this order, so that is enough to catch Paddle's errors.
class exception {
  public:
    virtual ~exception();
    virtual const char *what() const noexcept;
};
}

inline void *operator new(size_t, void *place) noexcept {
    return place;
}

// Opens Paddle's main library, which Java has loaded already. With no path, it takes the one beside the bridge.
void *open_main_library(const char *path);
void *find_symbol(void *library, const char *name);
bool links_onednn(void *library);
void repair_signal_handler();
