// A dependency. DATA_SIZE and BSS_SIZE move the end of its data segment about.
#include <stdexcept>

extern "C" {
char thrower_data[DATA_SIZE] = {1};
char thrower_bss[BSS_SIZE];
int thrower_constructed;

static thread_local int counter = 40;

static struct ThrowerStart {
    ThrowerStart() {
        for (volatile char &byte : thrower_bss) byte = -1;
        thrower_constructed = 1;
    }
} start;

int thrower_count() { return ++counter; }
void thrower_throw() { throw std::runtime_error("across libraries"); }
}
