#include "paddle.h"

namespace {
void *addresses[FUNCTION_COUNT];
bool is_open, is_built_with_onednn;

constexpr ElementType ELEMENT_TYPES[] = {
    {4, WRITE_FLOAT32, READ_FLOAT32}, {8, WRITE_INT64, READ_INT64},     {4, WRITE_INT32, READ_INT32},
    {1, WRITE_UINT8, READ_UINT8},     {1, WRITE_INT8, READ_INT8},       {2, WRITE_FLOAT16, READ_FLOAT16},
    {1, WRITE_BOOL, READ_BOOL},       {8, WRITE_FLOAT64, READ_FLOAT64},
};
constexpr int TYPE_COUNT = sizeof ELEMENT_TYPES / sizeof(ElementType);

// A Paddle that numbered its types in another order would misread every tensor.
void check_type_numbers() {
    constexpr int IN_EVERY_VERSION = 4;
    for (int number = 0; number < IN_EVERY_VERSION; number++) {
        if (size_t(call<int>(SIZE_OF_TYPE, number)) != ELEMENT_TYPES[number].size) {
            fail("This Paddle numbers its data types in a way that the bridge does not know. Use a pinned version.");
        }
    }
}
}

void open_paddle(const char *path) {
    if (is_open) {
        return;
    }
    void *library = open_main_library(path);
    if (!library) {
        fail("The bridge cannot find ", path ? path : MAIN_LIBRARY, ". Load it first, from the bridge's own folder.");
    }
    for (const Symbol &symbol : SYMBOLS) {
        if (!addresses[symbol.function]) {
            addresses[symbol.function] = find_symbol(library, symbol.mangled_name);
        }
    }
    repair_signal_handler();
    check_type_numbers();
    is_built_with_onednn = links_onednn(library);
    is_open = true;
}

bool has_onednn() {
    return is_built_with_onednn;
}

bool is_exported(Function function) {
    return addresses[function];
}

void *address_of(Function function) {
    if (!addresses[function]) {
        fail("This version of Paddle does not export the function for ", FUNCTION_NAMES[function], ". Use a later one.");
    }
    return addresses[function];
}

const ElementType &element_type(int number) {
    if (number < 0 || number >= TYPE_COUNT) {
        fail("A tensor has a data type that the bridge cannot copy. Cast it to another type in the model.");
    }
    return ELEMENT_TYPES[number];
}
