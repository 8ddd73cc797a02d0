// A main library. check() sets one bit for each thing that works, so 15 means all.
#include <cstring>
#include <stdexcept>

extern "C" {
char catcher_data[DATA_SIZE] = {1};
char catcher_bss[BSS_SIZE];
int thrower_count();
void thrower_throw();
#ifdef _WIN32
__declspec(dllimport)
#endif
extern int thrower_constructed;

static thread_local int counter = 1;
static int constructed_after_dependency;

static struct Start {
    Start() {
        for (volatile char &byte : catcher_bss) byte = -1;
        constructed_after_dependency = thrower_constructed;
    }
} start;

static bool catches(void (*function)(), const char *text) {
    try {
        function();
    } catch (const std::exception &error) {
        return std::strcmp(error.what(), text) == 0;
    }
    return false;
}

void check(float *result) {
    bool own = catches([] { throw std::logic_error("own"); }, "own");
    bool across = catches(thrower_throw, "across libraries");
    bool thread_locals = ++counter == 2 && thrower_count() == 41;
    *result = own + 2 * across + 4 * thread_locals + 8 * constructed_after_dependency;
}
}
